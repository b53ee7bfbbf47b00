# Launches on-demand NVIDIA nodes with Bottlerocket, only for pods that tolerate their taint.
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: gpu
spec:
  provider: ec2
  enforcement: Observe
  providerConfig:
    subnets:
    - tags: {kubernetes.io/role/internal-elb: "1"}
    securityGroups:
    - tags: {aws:eks:cluster-name: demo}
    instanceProfile: demo-nodes # the stack's output NodeInstanceProfile
    # Name the release that you have tested: docs/eks.md says how to find one.
    image: {alias: bottlerocket@v1.52.0}
    disks:
    - {device: /dev/xvdb, size: 200Gi, throughput: 500}
    tags: {team: training}
    userData: |
      [settings.kubernetes]
      cpu-manager-policy = "static"
  launch:
    requirements:
    - {key: kubernetes.io/arch, operator: In, values: [amd64]}
    - {key: ec2.tenure.sh/instance-gpu-manufacturer, operator: In, values: [nvidia]}
    # Whole GPUs only: a type with a fraction of one has a count of 0.
    - {key: ec2.tenure.sh/instance-gpu-count, operator: Gt, values: ["0"]}
    taints:
    - {key: nvidia.com/gpu, effect: NoSchedule}
    limits: {nvidia.com/gpu: "64"}
  consolidation: {when: Empty}
