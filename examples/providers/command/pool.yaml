apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: metal
spec:
  provider: metal
  nodeSelector:
    matchLabels: {example.com/hardware: metal}
  # Nothing can be launched, so a broken machine is drained and powered off.
  replacement: TerminateFirst
  policies:
    repair:
    - settings:
        rules:
        - {condition: KernelDeadlock, status: "True", reason: ".", after: 5m, action: Reboot}
        - {condition: KernelDeadlock, status: "True", after: 30m}
  budgets:
  - nodes: 1
