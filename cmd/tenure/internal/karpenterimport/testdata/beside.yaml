# Nodes that report a fault are now repaired, which Karpenter does not do by default. A repair overrides PodDisruptionBudgets and do-not-disrupt after drain.gracePeriod, or 1h. To switch it off, give a pool policies.repair: [{enabled: false}].
# Running Jobs, pods with no controller, local volumes, a workload's last Ready replica and safe-to-evict: "false" now block a Graceful retirement too.
# The marks karpenter.sh/do-not-evict, karpenter.sh/do-not-consolidate and cluster-autoscaler's scale-down-disabled are now honoured too.
# After a new node fails, repair, expiry and drift wait for one that works, and launches like it pause for up to 6 hours.
# A one-replica Deployment is now moved by a rolling restart, so two of its pods run for a moment. To evict instead, give a pool drain.singleReplica: Evict.
---
# NodePool batch: spec.disruption.budgets[0]: from Karpenter 1.15 on it also stops Karpenter's repair, but it does not stop this pool's: for that, add a budget with reasons: [Unhealthy]
# NodePool batch needs no change. It keeps drift and consolidation.
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: karpenter-batch
spec:
  enforcement: Observe
  nodeSelector:
    matchLabels:
      karpenter.sh/nodepool: batch
  provider: karpenter
---
# NodePool web: spec.template.spec.expireAfter: protected pods are overridden after the grace period, as before, but a node now waits for the budget, room and its own do-not-disrupt mark, and so may outlive 10d2h; for a lifetime that nothing extends, add maxAge: 10d2h, which forces nodes of one age in turn, and early
# NodePool web: spec.disruption.budgets[1]: from Karpenter 1.15 on it also stops Karpenter's repair, but it does not stop this pool's: for that, add a budget with reasons: [Unhealthy]
# When you set enforcement to Enforce, hand over expiry and drift in one change to NodePool web:
#   spec.disruption.budgets: add {"nodes":"0","reasons":["Drifted"]}
#   spec.template.spec.expireAfter: Never
#   kubectl patch nodepool web --type json -p '[{"op":"add","path":"/spec/disruption/budgets/-","value":{"nodes":"0","reasons":["Drifted"]}},{"op":"add","path":"/spec/template/spec/expireAfter","value":"Never"}]'
# That marks each of its nodes as drifted, and this pool replaces them once, within its budget.
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: karpenter-web
spec:
  budgets:
  - nodes: 20%
  - duration: 8h
    nodes: "0"
    reasons:
    - Drifted
    - Expired
    schedule: 0 9 * * mon-fri
  drain:
    gracePeriod: 2h
  drift:
    mode: Eventual
  enforcement: Observe
  nodeSelector:
    matchLabels:
      karpenter.sh/nodepool: web
  policies:
    expiration:
    - settings:
        after: 10d
        mode: Eventual
  provider: karpenter
