# One CI runner on each node. Its builds finish before the drain, and it is deregistered before the machine goes.
# ci-admin stands for your CI system's own commands, in an image of yours.
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata: {name: ci}
spec:
  provider: autoscaling
  nodeSelector: {matchLabels: {eks.amazonaws.com/nodegroup: ci}}
  gates:
  - {name: builds, before: Drain, cronJob: finish-builds, timeout: 2h, onTimeout: Proceed}
  - {name: deregister, before: Termination, cronJob: deregister-runner, timeout: 5m, onTimeout: Proceed}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: finish-builds, namespace: tenure-system}
spec:
  suspend: true
  schedule: "@yearly"    # required, and never used
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
          - name: main
            image: registry.example.com/ci-admin
            command: [sh, -ec, 'ci-admin pause "$TENURE_NODE"; until ci-admin is-idle "$TENURE_NODE"; do sleep 10; done']
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: deregister-runner, namespace: tenure-system}
spec:
  suspend: true
  schedule: "@yearly"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
          - name: main
            image: registry.example.com/ci-admin
            command: [ci-admin, deregister, $(TENURE_NODE)]
