image:
  # Required. No image is published: build one with `make image`, and push it to a registry of yours.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  # sha256:..., which then decides what runs.
  digest: ""
  pullPolicy: IfNotPresent
# For example [{name: registry}].
imagePullSecrets: []

# TenurePools, by name, each with a spec and optionally labels and annotations.
# They need Helm 4, which never deletes one, not even when it is taken out of here.
pools: {}
#  general:
#    spec:
#      provider: autoscaling
#      enforcement: Observe
#      nodeSelector: {matchLabels: {eks.amazonaws.com/nodegroup: general}}

# These three are tenure.yaml, so yours can be given as it is, with -f. A source is
# a path among the files below, oci://REGISTRY/REPOSITORY, or an absolute path in the pod.
plugins: []
#  - {name: deadlock, source: ./deadlock.rego}
providers: []
registries: []
# The text of Rego, data files, CAs and public keys, by their paths from tenure.yaml.
files: {}
#  deadlock.rego: |
#    package tenure
# The text of tenure.lock: --set-file lock=tenure.lock.
lock: ""
# The name of a Secret of type kubernetes.io/dockerconfigjson, with which to pull plugins.
registrySecret: ""
# The source of the volume for pulled and compiled plugins, such as
# {persistentVolumeClaim: {claimName: plugins}}. The default is an emptyDir.
# Replicas on different nodes mount it at once, so a ReadWriteOnce claim (EBS) will not do.
pluginCache: {}

aws:
  # The EKS cluster's name, which pools on AWS need.
  clusterName: ""
  region: ""
  # The name or URL of the SQS queue for spot warnings and changes of an instance's state.
  interruptionQueue: ""
  # Retire a spot node on a rebalance recommendation, too.
  rebalance: false

# How kube-scheduler ranks nodes: LeastAllocated or MostAllocated. With an ec2 pool, Tenure asks EKS instead.
schedulerScoring: LeastAllocated

log:
  # debug, info, warn or error.
  level: info
  # json or text.
  format: json

crds:
  # Install and upgrade the CRDs. Helm never deletes them.
  enabled: true

rbac:
  # The roles, and a FlowSchema that keeps the lease from queueing behind other requests.
  create: true
  # Also grant NodeClaims and NodePools, which only pools with the provider karpenter need.
  karpenter: false
  # Let Tenure move a one-replica Deployment with no downtime, by restarting its rollout. The right comes with a
  # ValidatingAdmissionPolicy that holds it to one annotation. Without it, such a pod is evicted.
  restartDeployments: true
  # Let Tenure steer pending pods to the nodes that it launches for them. The right to patch pods comes with a
  # ValidatingAdmissionPolicy that holds it to adding one toleration. Without it, a burst of pods needs more nodes.
  steerPods: true
  # Also grant Jobs in this namespace, which only gates with a cronJob need. A Job may run as any service account here.
  gateJobs: false

serviceAccount:
  create: true
  name: tenure
  # For IRSA: {eks.amazonaws.com/role-arn: ...}. EKS Pod Identity needs none.
  annotations: {}

# The first two need the Prometheus Operator. Its Prometheus selects them by their labels.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap with the Grafana dashboard, labelled for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

ports:
  metrics: 8080
  health: 8081

# One leads, and the others stand by.
replicas: 2
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
priorityClassName: system-cluster-critical
resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 2Gi}

nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
  # Only Tenure lifts this taint from a new node, so it must be able to start there.
  - {key: tenure.sh/reserved, operator: Exists}
# What you add is merged with this, but a list of yours replaces the one here.
# `nodeAffinity: null` lets Tenure run on nodes that it launched, and `podAntiAffinity: null` lets the replicas share a node.
affinity:
  # A node that Tenure launched has both labels. If the last such node went, nothing would launch one for Tenure itself.
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: tenure.sh/pool, operator: DoesNotExist}]
        - matchExpressions: [{key: tenure.sh/capacity-type, operator: DoesNotExist}]
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector: {matchLabels: {app.kubernetes.io/name: tenure}}
topologySpreadConstraints:
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: {matchLabels: {app.kubernetes.io/name: tenure}}
# The node's resolver, since the cluster's may be on the very nodes that need repair.
# To reach a registry or a Prometheus by the name of its Service, set ClusterFirst.
dnsPolicy: Default

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# Labels for every object, and then labels and annotations for the pods alone.
commonLabels: {}
podLabels: {}
podAnnotations: {}

# More flags of `tenure run`, such as --launch-timeout=1h. They override the chart's.
extraArgs: []
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []
