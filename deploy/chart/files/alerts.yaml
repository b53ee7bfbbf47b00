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
        Nothing is repaired, launched or retired, and a node that was being drained stays cordoned. Look at Tenure's
        pods and the end of their logs: a plugin that does not load, a missing CRD and a missing permission each stop
        it at the start, and it says which. If the pods run, see who holds the lease `tenure`, and that Prometheus
        scrapes every replica. Work under way goes on from where it stopped.

  - alert: TenureKeepsRestarting
    expr: sum(changes(process_start_time_seconds[30m]) and on (job, instance) last_over_time(tenure_leader[30m])) > 2
    for: 30m
    labels: {severity: critical}
    annotations:
      summary: Tenure keeps restarting.
      description: |-
        Each new leader waits before it repairs a silent node, and the waits of the other alerts start anew, so little
        may be done and nothing else fire. `kubectl describe pod` shows how the last container ended. For OOMKilled,
        raise the memory limit. If it lost the lease, look at the API server, and at the CPU that the pod gets.

  - alert: TenurePoolNotReady
    expr: max by (pool) (tenure_pool_ready) == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} is not Ready.
      description: |-
        The pool cannot do all that it was asked to, and one that is wrongly written starts nothing, not even a repair.
        `kubectl describe tenurepool POOL` shows its Ready condition, which names the field, policy or permission at
        fault. Mend that, and the pool goes on by itself. Other pools are not affected.

  - alert: TenurePoolLeftPaused
    expr: max by (pool) (tenure_pool_paused * tenure_pool_enforcing) == 1
    for: 6h
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} is still paused.
      description: |-
        A paused pool repairs and expires nothing, and its alerts about blocked or stuck nodes are silent. If the
        emergency is over, run `tenure plan` to see what has fallen due meanwhile, and then `tenure resume POOL`.
        To stop a pool for longer, set its `enforcement` to Observe.

  - alert: TenureRepairBlocked
    expr: max by (pool) (tenure_blocked_repairs and on (pool) (tenure_pool_enforcing > tenure_pool_paused)) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} has unhealthy nodes that wait for repair.
      description: |-
        `tenure plan` lists the nodes and what blocks each. Restraint means that many nodes fail alike, or that their
        replacements fail too: look for a cause outside the nodes, such as a bad image or a lost zone, before you force
        anything. For Budget, raise the budget for Unhealthy. For NoRoom, raise the pool's limits or allow more
        instance types. DoNotRepair is an annotation that someone put on the node.

  - alert: TenureRepairingManyNodes
    expr: |-
      sum by (pool) (increase(tenure_retirements_total{reason="Unhealthy", outcome=~"retired|rebooted"}[1h]))
        > clamp_min(0.2 * sum by (pool) (max by (pool, phase) (tenure_nodes)), 3.5)
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} has repaired over a fifth of its nodes in an hour, and at least four.
      description: |-
        Either nodes really fail at this rate, or a repair policy is too eager. `kubectl get tenures` lists the nodes
        that went, and the status of each says why and by which plugin. If the nodes were sound, or a fresh node soon
        fails in the same way, run `tenure pause POOL` and mend the policy or the image.

  - alert: TenureNodeOverdue
    expr: max by (pool) (tenure_oldest_overdue_seconds and on (pool) (tenure_pool_enforcing > tenure_pool_paused)) > 7 * 86400
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} has a node that fell due over a week ago.
      description: |-
        A weekly maintenance window would have come by now. `tenure plan` lists the blocked nodes, and
        `tenure explain NODE` names the pod, budget or policy that holds one. Ask its owner to lift it. To get past
        a pod, run `tenure retire NODE --mode Eventual`, which gives it a grace period. An expiry's `maxAge` sets a
        limit for the whole pool.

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
        The node holds a slot of the pool's budget, so others may wait behind it. Find it with `kubectl get tenures`;
        `tenure explain NODE` says what it waits for, which is usually a replacement or a pod that is slow to end.
        `tenure retire NODE --cancel` puts it back in service. If your grace periods are this long, raise the threshold.

  - alert: TenureTerminationStuck
    expr: max by (pool) (tenure_longest_in_phase_seconds{phase="Terminating"} unless on (pool) (tenure_pool_paused == 1)) > 30 * 60
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} has a node that has been Terminating for over half an hour.
      description: |-
        The provider has not confirmed that the instance is gone, so it may still cost money, and its Node and the pods
        left on it stay. Look for `call failed` in the log: termination protection, a missing permission and a
        lifecycle hook are the usual causes. Remove the cause or terminate the instance yourself, and Tenure finishes
        the rest.

  - alert: TenureLaunchesFailing
    expr: sum by (pool) (increase(tenure_launch_failures_total[1h])) > 1.5
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} has given up two or more launches in an hour.
      description: |-
        Its new nodes do not become Ready in time. Tenure tries again with back-off and keeps the old nodes, but pending
        pods wait. Read a new instance's console output, and check the image, the user data, the node role's access to
        the cluster and the route to the API server. For machines that boot slowly, raise `--launch-timeout`.

  - alert: TenurePodsUnschedulable
    expr: max(tenure_unschedulable_pods) > 0 and max(tenure_pool_enforcing) == 1
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Pods are pending that no pool can launch a node for.
      description: |-
        `tenure plan` lists each pod with the reason. Either a pool has reached its limits, the provider has no
        capacity of the types that it allows, or no offering meets the pod's requests, selectors and tolerations.
        Raise the limit, loosen the pool's requirements, or mend the pod.

  - alert: TenurePluginFailing
    expr: sum by (plugin, hook) (increase(tenure_plugin_failures_total[12m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Plugin {{ $labels.plugin }} keeps failing in its {{ $labels.hook }} hook.
      description: |-
        A failing plugin never causes a disruption, so the nodes that it fails for miss its repairs or expiries, or are
        held. The log line `plugin failed` has the node and the error, and `tenure explain NODE` shows it too. Go back
        to the plugin's last good version, or mend it, and restart the controller.

  - alert: TenureProviderFailing
    expr: sum by (provider, call) (increase(tenure_provider_errors_total{kind!~"no_capacity|not_found"}[12m])) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Calls of {{ $labels.call }} to provider {{ $labels.provider }} keep failing.
      description: |-
        The log line `call failed` has the provider's own words, and the dashboard the kind of error. For misconfigured,
        the pool's Ready condition gives the remedy, often a permission. For throttled, find what else uses the
        account's quota. For timeout, check the route from Tenure's pod. If the call is Listen, the line is
        `cannot hear of interruptions`, and spot nodes may go with no drain.

  - alert: TenureAPICallsFailing
    expr: sum by (call) (increase(tenure_api_errors_total[6m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Calls of {{ $labels.call }} to the API server keep failing.
      description: |-
        Tenure stores each intent before it acts, so work that needs this call waits. The log line `call failed` has the
        API server's answer. Look for an admission webhook that refuses the call, and for a role or CRDs older than the
        controller. An eviction also fails when two PodDisruptionBudgets cover one pod. If the call is Probe, the line
        is `lost the API server`, and Tenure may see nothing of the cluster: check that its ClusterRole is still bound.
