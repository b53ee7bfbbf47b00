# Values for the chart of the last release. Together the pools use every field that it had.
image:
  repository: registry.example.com/tenure
nodeSelector: {sandbox.tenure.sh/group: system}
extraArgs: [--poll-interval=2s, --consolidation-interval=2s]
pools:
  held:
    labels: {team: storage}
    annotations: {note: kept}
    spec:
      provider: sim
      enforcement: Enforce
      nodeSelector:
        matchExpressions: [{key: sandbox.tenure.sh/group, operator: In, values: [held]}]
      policies:
        expiration: [{plugin: builtin, enabled: true, settings: {after: 30m, mode: Eventual}}]
        candidate: [{plugin: builtin, enabled: true, settings: {minTTL: 10m}}]
      replacement: LaunchFirst
      drain: {gracePeriod: 50m, loadBalancerDelay: 0s}
      catchUpBudget: 50%
      budgets:
      - nodes: 1
      - {nodes: 0, reasons: [Drifted], schedule: "0 2 * * sat", duration: 4h, timeZone: Europe/Berlin, applies: Outside}
  mended:
    spec:
      provider: sim
      providerConfig: {image: first}
      nodeSelector: {matchLabels: {sandbox.tenure.sh/group: mended}}
      launch:
        requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]
        labels: {sandbox.tenure.sh/group: mended}
        taints: [{key: example.com/team, value: web, effect: PreferNoSchedule}]
        startupTaints: [{key: example.com/starting, value: "true", effect: NoSchedule}]
        limits: {cpu: 100, nodes: 5}
        weight: 10
      policies:
        repair: [{plugin: deadlock}, {plugin: builtin, enabled: true, settings: {}}]
      drift: {mode: Graceful}
      consolidation: {when: Never, stabilizationWindow: 10m}
      drain: {loadBalancerDelay: 0s}
  paused:
    spec:
      provider: sim
      nodeSelector: {matchLabels: {sandbox.tenure.sh/group: paused}}
      drain: {loadBalancerDelay: 0s}
  gone:
    spec:
      provider: sim
      nodeSelector: {matchLabels: {sandbox.tenure.sh/group: gone}}
      drain: {loadBalancerDelay: 0s}
