# Repairs the nodes of an EKS managed node group, and replaces each after 30 days.
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: general
spec:
  provider: autoscaling
  enforcement: Observe
  nodeSelector:
    matchLabels: {eks.amazonaws.com/nodegroup: general}
  policies:
    repair:
    - settings:
        rules:
        # EC2 finds the host broken, which waiting does not mend.
        - {condition: EC2SystemReady, status: "False", after: 5m}
    expiration:
    - settings: {after: 30d, jitter: 2d}
  budgets:
  - nodes: 10%
