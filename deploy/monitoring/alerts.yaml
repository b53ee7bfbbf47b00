# Every rule drops the labels of the replica, so that a change of leader makes no new alert.
groups:
- name: tenure
  rules:
  - alert: TenureHasNoLeader
    expr: absent(tenure_leader == 1)
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: No replica of Tenure is leading.
      description: |-
        Tenure is not repairing, launching or retiring nodes, and a draining node stays cordoned. Read the logs of
        Tenure's pods. A broken plugin, a missing CRD or a missing permission stops Tenure at startup. If the pods are
        running, check who holds the lease `tenure`, and that Prometheus scrapes every replica. Work resumes when a
        leader returns.

  - alert: TenureKeepsRestarting
    expr: sum(changes(process_start_time_seconds[30m]) and on (job, instance) last_over_time(tenure_leader[30m])) > 2
    for: 30m
    labels: {severity: critical}
    annotations:
      summary: Tenure keeps restarting.
      description: |-
        Frequent restarts delay repairs, and can keep other alerts from firing. `kubectl describe pod` shows how the
        last container ended. For OOMKilled, raise the memory limit. If Tenure lost its lease, check the API server and
        the pod's CPU.

  - alert: TenurePoolNotReady
    expr: max by (pool) (tenure_pool_ready) == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} is not Ready.
      description: |-
        Run `kubectl describe tenurepool POOL`. The Ready condition names the faulty field, policy or permission. An
        invalid pool starts nothing, not even a repair. The pool resumes once you fix the fault. Other pools are not
        affected.

  - alert: TenurePoolLeftPaused
    expr: max by (pool) (tenure_pool_paused * tenure_pool_enforcing) == 1
    for: 6h
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} is still paused.
      description: |-
        A paused pool does not repair or expire nodes, and raises no alerts about blocked or stuck nodes. If the
        emergency is over, run `tenure plan` to see what is waiting, and then `tenure resume POOL`. To stop a pool for
        longer, set its `enforcement` to Observe.

  - alert: TenureRepairBlocked
    expr: max by (pool) (tenure_blocked_repairs and on (pool) (tenure_pool_enforcing > tenure_pool_paused)) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} has unhealthy nodes that wait for repair.
      description: |-
        `tenure plan` shows what blocks each node. Restraint means that many nodes have the same fault, or that their
        replacements fail too. Look for a shared cause, such as a bad image or a lost zone, before you force anything.
        For Budget, raise the budget for Unhealthy. For NoRoom, raise the pool's limits or allow more instance types.
        DoNotRepair means that someone annotated the node.

  - alert: TenureRepairingManyNodes
    expr: |-
      sum by (pool) (increase(tenure_retirements_total{reason="Unhealthy", outcome=~"retired|rebooted"}[1h]))
        > clamp_min(0.2 * sum by (pool) (max by (pool, phase) (tenure_nodes)), 3.5)
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} has repaired over a fifth of its nodes in an hour, and at least four.
      description: |-
        Either many nodes are failing, or a repair policy is too eager. `kubectl get tenures` lists the repaired nodes.
        Each status gives the reason and the plugin that decided. If the nodes were healthy, or new nodes fail in the
        same way, run `tenure pause POOL`. Then fix the policy or the image.

  - alert: TenureNodeOverdue
    expr: max by (pool) (tenure_oldest_overdue_seconds and on (pool) (tenure_pool_enforcing > tenure_pool_paused)) > 7 * 86400
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} has a node that fell due over a week ago.
      description: |-
        `tenure plan` lists the blocked nodes. `tenure explain NODE` names the pod, budget or policy that blocks a node.
        Ask its owner to remove the block. To override a pod after a grace period, run
        `tenure retire NODE --mode Eventual`. To limit the age of every node in the pool, set `maxAge`.

  - alert: TenureRetirementStuck
    expr: |-
      max by (pool, phase) (
        tenure_longest_in_phase_seconds{phase=~"Replacing|Draining|Detaching|Rebooting"}
          and on (pool) (tenure_pool_enforcing > tenure_pool_paused)
      ) > 6 * 3600
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} has a node that has been {{ $labels.phase }} for over six hours.
      description: |-
        The node counts against the pool's budget, so other nodes may be waiting. Find the node with
        `kubectl get tenures`. `tenure explain NODE` shows what it waits for, usually a replacement or a slow pod.
        `tenure retire NODE --cancel` returns the node to service. If your grace periods are this long, raise the
        alert's threshold.

  - alert: TenureTerminationStuck
    expr: max by (pool) (tenure_longest_in_phase_seconds{phase="Terminating"} unless on (pool) (tenure_pool_paused == 1)) > 30 * 60
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} has a node that has been Terminating for over half an hour.
      description: |-
        The provider has not confirmed the termination, so the instance may still cost money. Its Node and pods remain.
        Search the log for `call failed`. The usual causes are termination protection, a missing permission and a
        lifecycle hook. Remove the cause or terminate the instance yourself, and Tenure finishes the cleanup.

  - alert: TenureLaunchesFailing
    expr: sum by (pool) (increase(tenure_launch_failures_total[1h])) > 1.5
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} has given up two or more launches in an hour.
      description: |-
        New nodes do not become Ready in time. Tenure keeps the old nodes and retries, but pending pods wait. Read a new
        instance's console output. Check the image, the user data, the node role's access to the cluster and the route
        to the API server. For machines that boot slowly, raise `--launch-timeout`.

  - alert: TenurePodsUnschedulable
    expr: max(tenure_unschedulable_pods) > 0 and max(tenure_pool_enforcing) == 1
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Pods are pending that no pool can launch a node for.
      description: |-
        `tenure plan` gives the reason for each pod. A pool may have reached its limits, or the provider may be out of
        capacity. Or no instance type meets the pod's requests, selectors and tolerations. Raise the limits, loosen the
        pool's requirements, or fix the pod.

  - alert: TenurePluginFailing
    expr: sum by (plugin, hook) (increase(tenure_plugin_failures_total[12m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Plugin {{ $labels.plugin }} keeps failing in its {{ $labels.hook }} hook.
      description: |-
        A failing plugin never causes a disruption. But the affected nodes may be blocked, or miss a repair or an
        expiry. The log line `plugin failed` names the node and the error. Fix the plugin or return to its last good
        version, and restart the controller.

  - alert: TenureProviderFailing
    expr: sum by (provider, call) (increase(tenure_provider_errors_total{kind!~"no_capacity|not_found"}[12m])) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Calls of {{ $labels.call }} to provider {{ $labels.provider }} keep failing.
      description: |-
        The log line `call failed` has the provider's message, and the dashboard shows the kind of error. For
        `misconfigured`, the pool's Ready condition gives the remedy. For `throttled`, find what else uses the account's
        quota. For `timeout`, check the network route from Tenure's pod. If the call is Listen, search the log for
        `cannot hear of interruptions`: spot nodes may end without a drain.

  - alert: TenureAPICallsFailing
    expr: sum by (call) (increase(tenure_api_errors_total[6m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Calls of {{ $labels.call }} to the API server keep failing.
      description: |-
        Work that needs this call is waiting. The log line `call failed` has the API server's answer. Look for an
        admission webhook that refuses the call, or for outdated roles or CRDs. An eviction also fails when two
        PodDisruptionBudgets cover one pod. If the call is Probe, the log says `lost the API server`: check that
        Tenure's ClusterRole is still bound.
