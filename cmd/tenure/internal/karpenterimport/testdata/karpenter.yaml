apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: web
spec:
  weight: 10
  limits: {cpu: 200, memory: 1Ti}
  template:
    metadata:
      labels: {tier: web}
      annotations: {example.com/owner: shop}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: general}
      expireAfter: 240h
      terminationGracePeriod: 2h
      taints: [{key: dedicated, value: web, effect: NoSchedule}]
      startupTaints: [{key: node.cilium.io/agent-not-ready, effect: NoExecute}]
      requirements:
      - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
      - {key: beta.kubernetes.io/arch, operator: In, values: [arm64]}
      - {key: karpenter.k8s.aws/instance-generation, operator: Gte, values: ["6"], minValues: 2}
      - {key: karpenter.k8s.aws/instance-cpu, operator: Lte, values: ["32"]}
      - {key: karpenter.k8s.aws/instance-network-bandwidth, operator: Gt, values: ["5000"]}
      - {key: karpenter.k8s.aws/capacity-reservation-type, operator: NotIn, values: [capacity-block]}
      - {key: team, operator: In, values: [red, blue]}
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 90s
    budgets:
    - nodes: 20%
    - {nodes: "0", schedule: "0 9 * * mon-fri", duration: 8h}
    - {nodes: "1", reasons: [Underutilized]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: batch
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: general}
      expireAfter: Never
      requirements: []
  disruption:
    budgets: [{nodes: "0"}]
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: general
spec:
  role: nodes
  amiSelectorTerms: [{alias: al2023@v20260115}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: shop}}]
  securityGroupSelectorTerms: [{id: sg-0123456789abcdef0}]
  blockDeviceMappings:
  - {deviceName: /dev/xvda, ebs: {volumeSize: 50Gi, volumeType: gp3, throughput: 250, deleteOnTermination: true}}
  metadataOptions: {httpEndpoint: enabled, httpPutResponseHopLimit: 2}
  kubelet: {maxPods: 110, systemReserved: {cpu: 100m}}
  instanceStorePolicy: RAID0
  detailedMonitoring: true
  associatePublicIPAddress: false
  placementGroupSelector: {name: close}
  tags: {cost-centre: "42", karpenter.sh/discovery: shop, karpenter.sh/nodepool: web}
  userData: |
    #!/bin/bash
    echo hello
