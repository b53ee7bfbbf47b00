# Launches general-purpose nodes for pending pods: spot where it can be had, and on-demand otherwise.
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: launched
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
    image: {alias: al2023@v20260115}
    disks:
    - {device: /dev/xvda, size: 50Gi}
  launch:
    requirements:
    - {key: kubernetes.io/arch, operator: In, values: [amd64]}
    - {key: tenure.sh/capacity-type, operator: In, values: [spot, on-demand]}
    - {key: ec2.tenure.sh/instance-category, operator: In, values: [c, m, r]}
    - {key: ec2.tenure.sh/instance-generation, operator: Gt, values: ["4"]}
    limits: {cpu: "1000"}
