# Broken nodes are now repaired, which Karpenter does not do by default. A repair overrides PodDisruptionBudgets and do-not-disrupt after drain.gracePeriod, or 1h. To switch it off, give a pool policies.repair: [{enabled: false}].
# Running Jobs, pods with no controller, local volumes, a workload's last Ready replica and safe-to-evict: "false" now block a Graceful retirement too.
# A one-replica Deployment is now moved by a rolling restart, so two of its pods run for a moment. To evict instead, give a pool drain.singleReplica: Evict.
---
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
# NodePool web: spec.template.spec.expireAfter: expiry now starts after 9d, within the budget and if no pod blocks it; no node outlives 10d2h, as before. Nodes of one age are forced in turn, from half that lifetime on, so their protected pods may go sooner than before; jobs do not. To spare those pods at the lifetime's expense, give the settings {after: 10d, mode: Eventual}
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
        after: 9d
        maxAge: 10d2h
        mode: Graceful
  provider: karpenter
