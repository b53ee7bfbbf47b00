# A pool for the GPU node of examples/cluster.json. v1 and v2 hold two versions of the plugin that it uses.
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata: {name: gpu}
spec:
  provider: karpenter
  nodeSelector: {matchLabels: {karpenter.sh/nodepool: gpu}}
  policies: {expiration: [{plugin: lifetime}]}
