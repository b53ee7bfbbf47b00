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
        # Each part of the engine may import those that its rule allows. docs/architecture.md lists them in this order.
        below-the-parts:
          list-mode: lax
          files: ["**/core/internal/clock/*.go", "**/core/internal/decision/*.go", "**/core/internal/call/*.go", "**/core/internal/view/*.go", "**/core/internal/schedule/*.go", "**/core/internal/policy/*.go", "**/core/internal/kube/*.go", "**/core/internal/engine/pools/*.go", "**/core/internal/engine/workloads/*.go", "**/core/internal/engine/moves/*.go", "**/core/internal/engine/consolidation/search/*.go", "!$test"]
          deny: &engine
            - {pkg: github.com/tenure-project/tenure/core/internal/engine, desc: a part imports only those below it. Pass a value through package engine}
        fleet:
          list-mode: lax
          files: ["**/core/internal/engine/fleet/*.go", "!$test"]
          deny: *engine
          allow: [&pools github.com/tenure-project/tenure/core/internal/engine/pools, &workloads github.com/tenure-project/tenure/core/internal/engine/workloads, github.com/tenure-project/tenure/core/internal/engine/moves]
        store:
          list-mode: lax
          files: ["**/core/internal/engine/store/*.go", "!$test"]
          deny: *engine
          allow: [&fleet github.com/tenure-project/tenure/core/internal/engine/fleet]
        instances:
          list-mode: lax
          files: ["**/core/internal/engine/instances/*.go", "!$test"]
          deny: *engine
          allow: [*pools, *fleet]
        newnodes:
          list-mode: lax
          files: ["**/core/internal/engine/newnodes/*.go", "!$test"]
          deny: *engine
          allow: [*pools, *fleet]
        drain:
          list-mode: lax
          files: ["**/core/internal/engine/drain/*.go", "!$test"]
          deny: *engine
          allow: [*pools, *workloads, *fleet]
        assess:
          list-mode: lax
          files: ["**/core/internal/engine/assess/*.go", "!$test"]
          deny: *engine
          allow: [*pools, *workloads, *fleet, &newnodes github.com/tenure-project/tenure/core/internal/engine/newnodes]
        capacity:
          list-mode: lax
          files: ["**/core/internal/engine/capacity/*.go", "!$test"]
          deny: *engine
          allow: [*pools, *workloads, *fleet, *newnodes, &drain github.com/tenure-project/tenure/core/internal/engine/drain]
        admit:
          list-mode: lax
          files: ["**/core/internal/engine/admit/*.go", "!$test"]
          deny: *engine
          allow: [*pools, *workloads, *fleet, *newnodes, &instances github.com/tenure-project/tenure/core/internal/engine/instances, &assess github.com/tenure-project/tenure/core/internal/engine/assess]
        consolidation:
          list-mode: lax
          files: ["**/core/internal/engine/consolidation/*.go", "!$test"]
          deny: *engine
          allow: [*pools, *workloads, *fleet, *assess, &capacity github.com/tenure-project/tenure/core/internal/engine/capacity, &search github.com/tenure-project/tenure/core/internal/engine/consolidation/search]
        steer:
          list-mode: lax
          files: ["**/core/internal/engine/steer/*.go", "!$test"]
          deny: *engine
          allow: [*fleet, *capacity]
        lifecycle:
          list-mode: lax
          files: ["**/core/internal/engine/lifecycle/*.go", "!$test"]
          deny: *engine
          allow: [*pools, *workloads, *fleet, &store github.com/tenure-project/tenure/core/internal/engine/store, *instances, *newnodes, *drain, *assess, *capacity, &steer github.com/tenure-project/tenure/core/internal/engine/steer, &admit github.com/tenure-project/tenure/core/internal/engine/admit]
        overview:
          list-mode: lax
          files: ["**/core/internal/engine/overview/*.go", "!$test"]
          deny: *engine
          allow: [*pools, *fleet, *newnodes, *admit, *drain]
        no-calls:
          files: ["**/engine/{workloads,moves,fleet,newnodes,assess,admit,capacity,consolidation,overview}/*.go", "!$test"]
          deny:
            - {pkg: github.com/tenure-project/tenure/core/internal/call, desc: this part only decides}
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/test/**"]
          allow: [github.com/tenure-project/tenure/internal/]
          deny:
            - {pkg: github.com/tenure-project/tenure/, desc: every area imports internal. Code that needs an area belongs in it}
        test-support:
          files: ["!$test", "!${base-path}/internal/test/**", "!${base-path}/e2e/**", "!**/cli/sandbox*.go", "!**/cli/providers.go"]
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
