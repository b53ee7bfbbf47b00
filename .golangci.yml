version: "2"
run:
  build-tags: [e2e]
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nolintlint, revive, unconvert, usetesting]
  settings:
    depguard:
      rules:
        sdk:
          list-mode: strict
          files: ["**/sdk/**", "!$test"]
          allow: [$gostd, github.com/tenure-project/tenure/sdk]
        plugins:
          files: ["**/plugins/**", "!**/examples/**", "!$test"]
          deny:
            - {pkg: github.com/tenure-project/tenure/core, desc: plugins know only the sdk}
            - {pkg: github.com/tenure-project/tenure/providers, desc: plugins know only the sdk}
        providers:
          files: ["**/providers/**", "!$test"]
          deny:
            - {pkg: github.com/tenure-project/tenure/core, desc: providers know nothing of core}
        core:
          list-mode: lax
          files: ["**/core/**", "!$test"]
          allow: [github.com/tenure-project/tenure/providers/sim]
          deny:
            - {pkg: github.com/tenure-project/tenure/plugins/, desc: cmd wires the runtimes in}
            - {pkg: github.com/tenure-project/tenure/providers/, desc: cmd wires the providers in}
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/test/**"]
          allow: [github.com/tenure-project/tenure/internal/]
          deny:
            - {pkg: github.com/tenure-project/tenure/, desc: every area imports internal. Code that needs an area belongs in it}
        test-support:
          files: ["!$test", "!${base-path}/internal/test/**", "!${base-path}/e2e/**", "!**/cli/sandbox*.go", "!**/cli/sim.go"]
          deny:
            - {pkg: github.com/tenure-project/tenure/internal/test/, desc: it is for tests and the sandbox command}
        examples:
          files: ["**/examples/**", "!$test"]
          deny:
            - {pkg: github.com/tenure-project/tenure/internal, desc: an example uses what its reader can}
  exclusions:
    presets: [comments, std-error-handling]
formatters:
  enable: [gofmt]
