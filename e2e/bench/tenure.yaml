name: tenure
command: [../../bin/tenure, run, --leader-elect-namespace=tenure-system]
pool: |
  apiVersion: tenure.sh/v1alpha1
  kind: TenurePool
  metadata: {name: bench}
  spec:
    provider: sim
    providerConfig:
      instanceTypes:
      {{- range .Types}}
      - name: {{.Name}}
        allocatable: {cpu: {{.MilliCPU}}m, memory: {{.MiB}}Mi, pods: "{{.Pods}}"}
        price: {{.Price}}
        zones: [a, b, c, d]
      {{- end}}
    launch: {}
    {{- range $key, $value := .Adopt}}
    nodeSelector: {matchLabels: { {{$key}}: {{$value}} }}
    {{- end}}
    budgets: [{nodes: 10%}]
    consolidation: {when: {{.Consolidate}}, stabilizationWindow: 0s}
    drain: {loadBalancerDelay: 0s}
    policies:
      candidate: [{settings: {minTTL: 0s}}]
      {{- with .ExpireAfter}}
      expiration: [{settings: {after: {{.}}, mode: Graceful}}]
      {{- end}}
