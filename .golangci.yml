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
        examples:
          files: ["**/examples/**", "!$test"]
          deny:
            - {pkg: github.com/tenure-project/tenure/internal, desc: an example uses what its reader can}
  exclusions:
    presets: [comments, std-error-handling]
formatters:
  enable: [gofmt]
