# Written by tenure init. A pool in Observe decides and reports, and touches nothing.
# To see what enforcing would do and save: tenure simulate -f cluster.json -f pools.yaml --enforce
# Each pool repairs its nodes by the built-in rules: one that is not Ready for 30 minutes is replaced.
# left out auto-1: EKS Auto Mode manages their lives
# left out control-plane-1, etcd-1, fargate-1: Tenure never touches control-plane, etcd and Fargate nodes
# left out held-1: a pool already holds them
# left out hybrid-1: hybrid nodes need an external provider: see docs/writing-a-provider.md
# left out stranger-1: no label of theirs names a node group or NodePool: if one of your own does, give its key with --group-label
# left out split-2: pool "held" holds other nodes of EKS managed node group "split": widen its nodeSelector
# left out orphan-1: their label tenure.sh/pool names pool "gone", which was not read: add tenurepools to the dump, or else create the pool or remove the label
# testdata/cluster.yaml: NodePool "faulty": spec.template.spec.expireAfter: "soon" is not a duration: write it like 90s, 15m, 2h or 1d12h (that NodePool's settings are left out)
# Tenure has no provider for these machines, so it cannot replace, remove or launch the nodes of held-2. plan -f and simulate show what it would do with one: see docs/writing-a-provider.md
---
# Group "007": 1 of no known type.
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: "007"
spec:
  enforcement: Observe
  provider: autoscaling
  nodeSelector:
    matchLabels: {"example.com/group": "007"}
  policies:
    # Replace each node at about 30 days, once its pods allow. Add maxAge for a lifetime that nothing extends.
    expiration:
    - settings: {after: 30d, jitter: 2d}
  # No node is removed, since it might be missed: Karpenter launches for pending pods, and nothing grows this group.
  # Give EmptyOrUnderutilized to see in a plan what that would save.
  consolidation:
    when: Never
  # So many nodes may be disrupted at once. To keep a reason to a window, add a budget such as
  # {nodes: 10%, reasons: [Expired], schedule: "0 2 * * sat", duration: 4h, applies: Only}
  budgets:
  - nodes: 10%
---
# EKS managed node group "Web_1": 1 m5.large.
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: "web-1-2"
spec:
  enforcement: Observe
  provider: autoscaling
  nodeSelector:
    matchLabels: {"eks.amazonaws.com/nodegroup": "Web_1"}
  policies:
    # Replace each node at about 30 days, once its pods allow. Add maxAge for a lifetime that nothing extends.
    expiration:
    - settings: {after: 30d, jitter: 2d}
  # No node is removed, since it might be missed: Karpenter launches for pending pods, and nothing grows this group.
  # Give EmptyOrUnderutilized to see in a plan what that would save.
  consolidation:
    when: Never
  # So many nodes may be disrupted at once. To keep a reason to a window, add a budget such as
  # {nodes: 10%, reasons: [Expired], schedule: "0 2 * * sat", duration: 4h, applies: Only}
  budgets:
  - nodes: 10%
---
# Karpenter NodePool "by-label": 1 of no known type.
# Karpenter goes on launching and consolidating, so this pool saves nothing.
# This pool only repairs. To take over expiry too, tenure init needs the NodePool: kubectl get nodepools -o json.
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: karpenter-by-label
spec:
  enforcement: Observe
  nodeSelector:
    matchLabels:
      karpenter.sh/nodepool: by-label
  provider: karpenter
---
# Karpenter NodePool "faulty": 1 of no known type.
# Karpenter goes on launching and consolidating, so this pool saves nothing.
# This pool only repairs. To take over expiry too, tenure init needs the NodePool: kubectl get nodepools -o json.
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: karpenter-faulty
spec:
  enforcement: Observe
  nodeSelector:
    matchLabels:
      karpenter.sh/nodepool: faulty
  provider: karpenter
---
# Group "held": 1 of no known type.
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: "held-2"
spec:
  enforcement: Observe
  # sim serves the sandbox, plan -f and simulate. To act on real machines, this pool needs an external provider.
  provider: sim
  nodeSelector:
    matchLabels: {"example.com/group": "held"}
    matchExpressions:
    - {key: "node-role.kubernetes.io/control-plane", operator: DoesNotExist}
    - {key: "node-role.kubernetes.io/etcd", operator: DoesNotExist}
  policies:
    # Replace each node at about 30 days, once its pods allow. Add maxAge for a lifetime that nothing extends.
    expiration:
    - settings: {after: 30d, jitter: 2d}
  # No node is removed, since it might be missed: nothing is known to grow this group.
  # Give EmptyOrUnderutilized to see in a plan what that would save.
  consolidation:
    when: Never
  # So many nodes may be disrupted at once. To keep a reason to a window, add a budget such as
  # {nodes: 10%, reasons: [Expired], schedule: "0 2 * * sat", duration: 4h, applies: Only}
  budgets:
  - nodes: 10%
---
# Karpenter NodePool "idle": no nodes now.
# Karpenter goes on launching and consolidating, so this pool saves nothing.
# NodePool idle: spec.template.spec.expireAfter: expiry after 10d now waits for the budget and for pods that block; add maxAge for a lifetime that nothing extends
# When you set enforcement to Enforce, hand over expiry and drift in one change to NodePool idle:
#   spec.disruption.budgets: add {"nodes":"0","reasons":["Drifted"]}, beside the default {"nodes":"10%"}
#   spec.template.spec.expireAfter: Never
#   kubectl patch nodepool idle --type json -p '[{"op":"add","path":"/spec/disruption/budgets/-","value":{"nodes":"0","reasons":["Drifted"]}},{"op":"add","path":"/spec/template/spec/expireAfter","value":"Never"}]'
# That marks each of its nodes as drifted, and this pool replaces them once, within its budget.
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: karpenter-idle
spec:
  drift:
    mode: Graceful
  enforcement: Observe
  nodeSelector:
    matchLabels:
      karpenter.sh/nodepool: idle
  policies:
    expiration:
    - settings:
        after: 10d
        mode: Graceful
  provider: karpenter
---
# eksctl node group "web-1": 1 m5.large.
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: "web-1"
spec:
  enforcement: Observe
  provider: autoscaling
  nodeSelector:
    matchLabels: {"alpha.eksctl.io/nodegroup-name": "web-1"}
    matchExpressions:
    - {key: "eks.amazonaws.com/nodegroup", operator: DoesNotExist}
  policies:
    # Replace each node at about 30 days, once its pods allow. Add maxAge for a lifetime that nothing extends.
    expiration:
    - settings: {after: 30d, jitter: 2d}
  # No node is removed, since it might be missed: Karpenter launches for pending pods, and nothing grows this group.
  # Give EmptyOrUnderutilized to see in a plan what that would save.
  consolidation:
    when: Never
  # So many nodes may be disrupted at once. To keep a reason to a window, add a budget such as
  # {nodes: 10%, reasons: [Expired], schedule: "0 2 * * sat", duration: 4h, applies: Only}
  budgets:
  - nodes: 10%
