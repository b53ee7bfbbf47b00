# Nodes that report a fault are now repaired, which Karpenter does not do by default. A repair overrides PodDisruptionBudgets and do-not-disrupt after drain.gracePeriod, or 1h. To switch it off, give a pool policies.repair: [{enabled: false}].
# Running Jobs, pods with no controller, local volumes, a workload's last Ready replica and safe-to-evict: "false" now block a Graceful retirement too.
# The marks karpenter.sh/do-not-evict, karpenter.sh/do-not-consolidate and cluster-autoscaler's scale-down-disabled are now honoured too.
# After a new node fails, repair, expiry and drift wait for one that works, and launches like it pause for up to 6 hours.
# A one-replica Deployment is now moved by a rolling restart, so two of its pods run for a moment. To evict instead, give a pool drain.singleReplica: Evict.
# Nodes no longer have the labels karpenter.sh/nodepool, karpenter.sh/registered, karpenter.sh/initialized and karpenter.k8s.aws/ec2nodeclass. Change the pods and DaemonSets that select on them to tenure.sh/pool.
# Nodes also lack karpenter.k8s.aws/instance-tenancy. They get nvidia.com/gpu.present from Tenure only with an AL2023 alias, from Kubernetes 1.35 on.
# Instances no longer have Karpenter's tags, nor eks:eks-cluster-name. Cost reports can use the tag tenure.sh/pool.
# A new node may have the taint tenure.sh/reserved for some seconds, which DaemonSets wait for unless they tolerate it. A node that is to go, or is too large for its jobs, gets the taint tenure.sh/candidate.
# On-demand launches now fill any open capacity reservation that matches, as EC2 does by default.
# No node gets EFA interfaces, and none is launched for a pod that asks for vpc.amazonaws.com/efa or vpc.amazonaws.com/pod-eni. Keep Karpenter for such pods.
---
# EC2NodeClass general: spec.placementGroupSelector: has no equivalent, and is left out
# EC2NodeClass general: spec.blockDeviceMappings[0].ebs.encrypted: is not set, so the volume followed the account's default, and is now always encrypted
# EC2NodeClass general: spec.tags: karpenter.sh/nodepool says who owns an instance, and is left out
# NodePool batch: spec.template.spec.requirements: one on karpenter.k8s.aws/instance-gpu-count is added, to rule out types with a fraction of a GPU, such as g6f: Tenure would launch them for GPU pods
# NodePool batch: spec.template.spec.requirements: none names karpenter.sh/capacity-type, so Karpenter may launch spot; this pool launches none until you add spot
# NodePool batch: spec.disruption.budgets[0]: from Karpenter 1.15 on it also stops Karpenter's repair, but it does not stop this pool's: for that, add a budget with reasons: [Unhealthy]
# NodePool batch: spec.disruption.consolidationPolicy: pods now move only for a saving that outweighs their evictions; lower consolidation.evictionCost to take smaller ones
# When you set enforcement to Enforce, stop NodePool batch from launching, or both will launch for the same pods:
#   kubectl patch nodepool batch --type merge -p '{"spec":{"limits":{"cpu":"0"}}}'
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: batch
spec:
  budgets:
  - nodes: "0"
    reasons:
    - Drifted
    - Empty
    - Underutilized
  consolidation:
    stabilizationWindow: 0s
    when: EmptyOrUnderutilized
  drift:
    mode: Graceful
  enforcement: Observe
  launch:
    requirements:
    - key: karpenter.k8s.aws/instance-gpu-count
      operator: NotIn
      values:
      - "0"
    - key: tenure.sh/capacity-type
      operator: In
      values:
      - on-demand
  policies:
    candidate:
    - settings:
        idleFor: 0s
        minTTL: 0s
    repair:
    - settings:
        rules:
        - after: 2m
          condition: EC2SystemReady
          status: "False"
        - after: 2m
          condition: EC2InstanceReady
          status: "False"
  provider: ec2
  providerConfig:
    associatePublicIPAddress: false
    detailedMonitoring: true
    disks:
    - device: /dev/xvda
      size: 50Gi
      throughput: 250
      type: gp3
    image:
      alias: al2023@v20260115
    instanceStorePolicy: RAID0
    kubelet:
      systemReserved:
        cpu: 100m
    maxPods: 110
    metadataOptions:
      httpPutResponseHopLimit: 2
    role: nodes
    securityGroups:
    - id: sg-0123456789abcdef0
    subnets:
    - tags:
        karpenter.sh/discovery: shop
    tags:
      cost-centre: "42"
      karpenter.sh/discovery: shop
    userData: |
      #!/bin/bash
      echo hello
---
# EC2NodeClass general: spec.placementGroupSelector: has no equivalent, and is left out
# EC2NodeClass general: spec.blockDeviceMappings[0].ebs.encrypted: is not set, so the volume followed the account's default, and is now always encrypted
# EC2NodeClass general: spec.tags: karpenter.sh/nodepool says who owns an instance, and is left out
# NodePool web: spec.template.spec.requirements[2].minValues: each launch names 2 values, or as many as would hold its pods; Karpenter would launch nothing with fewer than 2
# NodePool web: spec.template.spec.requirements[6]: Karpenter picks a value of team to suit the pods; every node of this pool gets "red", so copy the pool for each other value
# NodePool web: spec.template.spec.requirements: one on karpenter.k8s.aws/instance-gpu-count is added, to rule out types with a fraction of a GPU, such as g6f: Tenure would launch them for GPU pods
# NodePool web: spec.template.metadata.annotations: has no equivalent, and is left out
# NodePool web: spec.template.spec.expireAfter: protected pods are overridden after the grace period, as before, but a node now waits for the budget, room and its own do-not-disrupt mark, and so may outlive 10d2h; for a lifetime that nothing extends, add maxAge: 10d2h, which forces nodes of one age in turn, and early
# NodePool web: spec.disruption.budgets[1]: from Karpenter 1.15 on it also stops Karpenter's repair, but it does not stop this pool's: for that, add a budget with reasons: [Unhealthy]
# NodePool web: spec.limits: now count what pods can use, not the machines' size, so the pool can grow a little larger; Karpenter's remaining nodes do not count
# NodePool web: spec.template.spec.requirements: they allow spot, whose warnings Tenure hears only with an --interruption-queue of its own
# When you set enforcement to Enforce, stop NodePool web from launching, or both will launch for the same pods:
#   kubectl patch nodepool web --type merge -p '{"spec":{"limits":{"cpu":"0"}}}'
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: web
spec:
  budgets:
  - nodes: 20%
  - duration: 8h
    nodes: "0"
    reasons:
    - Drifted
    - Empty
    - Underutilized
    - Expired
    schedule: 0 9 * * mon-fri
  - nodes: "1"
    reasons:
    - Underutilized
  consolidation:
    stabilizationWindow: 0s
    when: Empty
  drain:
    gracePeriod: 2h
  drift:
    mode: Eventual
  enforcement: Observe
  launch:
    labels:
      team: red
      tier: web
    limits:
      cpu: "200"
      memory: 1Ti
    minValues:
      karpenter.k8s.aws/instance-generation: 2
    requirements:
    - key: kubernetes.io/arch
      operator: In
      values:
      - arm64
    - key: karpenter.k8s.aws/instance-generation
      operator: Gt
      values:
      - "5"
    - key: karpenter.k8s.aws/instance-cpu
      operator: Lt
      values:
      - "33"
    - key: karpenter.k8s.aws/instance-network-bandwidth
      operator: Gt
      values:
      - "5000"
    - key: karpenter.k8s.aws/capacity-reservation-type
      operator: NotIn
      values:
      - capacity-block
    - key: karpenter.k8s.aws/instance-gpu-count
      operator: NotIn
      values:
      - "0"
    - key: tenure.sh/capacity-type
      operator: In
      values:
      - on-demand
      - spot
    startupTaints:
    - effect: NoExecute
      key: node.cilium.io/agent-not-ready
    taints:
    - effect: NoSchedule
      key: dedicated
      value: web
    weight: 10
  policies:
    candidate:
    - settings:
        idleFor: 1m30s
        minTTL: 0s
    expiration:
    - settings:
        after: 10d
        mode: Eventual
    repair:
    - settings:
        rules:
        - after: 2m
          condition: EC2SystemReady
          status: "False"
        - after: 2m
          condition: EC2InstanceReady
          status: "False"
  provider: ec2
  providerConfig:
    associatePublicIPAddress: false
    detailedMonitoring: true
    disks:
    - device: /dev/xvda
      size: 50Gi
      throughput: 250
      type: gp3
    image:
      alias: al2023@v20260115
    instanceStorePolicy: RAID0
    kubelet:
      systemReserved:
        cpu: 100m
    maxPods: 110
    metadataOptions:
      httpPutResponseHopLimit: 2
    role: nodes
    securityGroups:
    - id: sg-0123456789abcdef0
    subnets:
    - tags:
        karpenter.sh/discovery: shop
    tags:
      cost-centre: "42"
      karpenter.sh/discovery: shop
    userData: |
      #!/bin/bash
      echo hello
