# Each test asks which alerts fire, of them all, so whatever it does not list must stay quiet.
# A series has a value every five minutes.
rule_files: [alerts.yaml]
evaluation_interval: 5m
tests:
- name: a standby is quiet beside a leader, and alone it is no leader
  interval: 5m
  input_series:
  - {series: 'tenure_leader{instance="a"}', values: 1x96 stale}
  - {series: 'tenure_leader{instance="b"}', values: 0x120}
  - {series: 'tenure_plugin_failures_total{instance="b", plugin="acme", hook="repair"}', values: 0x120}
  - {series: 'tenure_api_errors_total{instance="b", call="EditNode"}', values: 0x120}
  promql_expr_test:
  - {expr: &firing 'group without (alertstate, severity) (ALERTS{alertstate="firing"})', eval_time: 8h10m}
  - expr: *firing
    eval_time: 8h15m
    exp_samples: [{labels: '{alertname="TenureHasNoLeader"}', value: 1}]

- name: with no replica at all there is no leader
  interval: 5m
  promql_expr_test:
  - expr: *firing
    eval_time: 10m
    exp_samples: [{labels: '{alertname="TenureHasNoLeader"}', value: 1}]

- name: restarts that go on, and not a burst of them or another program's
  interval: 5m
  input_series:
  - {series: 'tenure_leader{job="tenure", instance="a"}', values: 1x40}
  - {series: 'process_start_time_seconds{job="tenure", instance="a"}', values: 0x6 1 2 3 3x14 4+1x14}
  - {series: 'process_start_time_seconds{job="other", instance="a"}', values: 0+1x40}
  promql_expr_test:
  - {expr: *firing, eval_time: 1h}
  - {expr: *firing, eval_time: 1h15m}
  - {expr: *firing, eval_time: 2h40m}
  - expr: *firing
    eval_time: 2h45m
    exp_samples: [{labels: '{alertname="TenureKeepsRestarting"}', value: 1}]

- name: a pool that stays not Ready, across a change of leader
  interval: 5m
  input_series:
  - &leader {series: tenure_leader, values: 1x120}
  - {series: 'tenure_pool_ready{instance="a", pool="broken"}', values: 0 0 stale}
  - {series: 'tenure_pool_ready{instance="b", pool="broken"}', values: _ _ 0 0}
  - {series: 'tenure_pool_ready{instance="b", pool="mended"}', values: 0 0 1 1}
  promql_expr_test:
  - {expr: *firing, eval_time: 10m}
  - expr: *firing
    eval_time: 15m
    exp_samples: [{labels: '{alertname="TenurePoolNotReady", pool="broken"}', value: 1}]

- name: blocked and stuck nodes count only in a pool that acts
  interval: 5m
  input_series:
  - *leader
  - {series: 'tenure_pool_enforcing{pool="acts"}', values: 1x120}
  - {series: 'tenure_pool_paused{pool="acts"}', values: 0x120}
  - {series: 'tenure_blocked_repairs{pool="acts"}', values: 0x11 1x24 0x84}
  - {series: 'tenure_oldest_overdue_seconds{pool="acts"}', values: 594000+300x48 0x71} # A week at 3h.
  - {series: 'tenure_longest_in_phase_seconds{pool="acts", phase="Draining"}', values: 0+300x120}
  - {series: 'tenure_longest_in_phase_seconds{pool="acts", phase="Terminating"}', values: 0+300x9 0x110}
  - {series: 'tenure_pool_enforcing{pool="paused"}', values: 1x120}
  - {series: 'tenure_pool_paused{pool="paused"}', values: 1x120}
  - {series: 'tenure_blocked_repairs{pool="paused"}', values: 1x120}
  - {series: 'tenure_oldest_overdue_seconds{pool="paused"}', values: 9000000x120}
  - {series: 'tenure_longest_in_phase_seconds{pool="paused", phase="Draining"}', values: 90000x120}
  - {series: 'tenure_longest_in_phase_seconds{pool="paused", phase="Terminating"}', values: 90000x120}
  - {series: 'tenure_pool_enforcing{pool="observes"}', values: 0x120}
  - {series: 'tenure_pool_paused{pool="observes"}', values: 0x36 1x83}
  - {series: 'tenure_blocked_repairs{pool="observes"}', values: 1x120}
  - {series: 'tenure_oldest_overdue_seconds{pool="observes"}', values: 9000000x120}
  promql_expr_test:
  - {expr: *firing, eval_time: 35m}
  - expr: *firing
    eval_time: 40m
    exp_samples: [{labels: '{alertname="TenureTerminationStuck", pool="acts"}', value: 1}]
  - {expr: *firing, eval_time: 1h55m}
  - expr: *firing
    eval_time: 2h
    exp_samples: [{labels: '{alertname="TenureRepairBlocked", pool="acts"}', value: 1}]
  - {expr: *firing, eval_time: 3h15m}
  - expr: *firing
    eval_time: 3h20m
    exp_samples: [{labels: '{alertname="TenureNodeOverdue", pool="acts"}', value: 1}]
  - {expr: *firing, eval_time: 5h55m}
  - expr: *firing
    eval_time: 10h
    exp_samples:
    - {labels: '{alertname="TenurePoolLeftPaused", pool="paused"}', value: 1}
    - {labels: '{alertname="TenureRetirementStuck", pool="acts", phase="Draining"}', value: 1}

- name: many repairs, for the size of the pool
  interval: 5m
  input_series:
  - *leader
  - {series: 'tenure_nodes{pool="small", phase="Active"}', values: 10x24}
  - {series: 'tenure_retirements_total{pool="small", reason="Unhealthy", outcome="retired"}', values: 0x12 3x11}
  - {series: 'tenure_retirements_total{pool="small", reason="Unhealthy", outcome="rebooted"}', values: 0x16 1x7}
  - {series: 'tenure_nodes{pool="large", phase="Active"}', values: 100x24}
  - {series: 'tenure_retirements_total{pool="large", reason="Unhealthy", outcome="retired"}', values: 0+1x24}
  - {series: 'tenure_retirements_total{pool="large", reason="Unhealthy", outcome="called_off"}', values: 0+9x24}
  - {series: 'tenure_retirements_total{pool="large", reason="Expired", outcome="retired"}', values: 0+9x24}
  promql_expr_test:
  - {expr: *firing, eval_time: 1h20m}
  - expr: *firing
    eval_time: 1h30m
    exp_samples: [{labels: '{alertname="TenureRepairingManyNodes", pool="small"}', value: 1}]

- name: one failed launch is quiet, and a second is not
  interval: 5m
  input_series:
  - *leader
  - {series: 'tenure_launch_failures_total{pool="p"}', values: 0x12 1x3 2x24}
  promql_expr_test:
  - {expr: *firing, eval_time: 1h20m}
  - expr: *firing
    eval_time: 1h30m
    exp_samples: [{labels: '{alertname="TenureLaunchesFailing", pool="p"}', value: 1}]
  - {expr: *firing, eval_time: 3h}

- name: unschedulable pods count once a pool enforces
  interval: 5m
  input_series:
  - *leader
  - {series: tenure_unschedulable_pods, values: 2x24}
  - {series: 'tenure_pool_enforcing{pool="p"}', values: 0x11 1x12}
  promql_expr_test:
  - {expr: *firing, eval_time: 1h25m}
  - expr: *firing
    eval_time: 1h30m
    exp_samples: [{labels: '{alertname="TenurePodsUnschedulable"}', value: 1}]

- name: failures that go on, even at the slowest retry, and not those that pass or are expected
  interval: 5m
  input_series:
  - *leader
  - {series: 'tenure_plugin_failures_total{plugin="acme", hook="repair"}', values: 0+1x12}
  - {series: 'tenure_plugin_failures_total{plugin="once", hook="repair"}', values: 0 50x11}
  - {series: 'tenure_provider_errors_total{provider="ec2", call="Describe", kind="misconfigured"}', values: 0+1x12}
  - {series: 'tenure_provider_errors_total{provider="ec2", call="Launch", kind="no_capacity"}', values: 0+9x12}
  - {series: 'tenure_provider_errors_total{provider="ec2", call="Terminate", kind="throttled"}', values: 0 50x11}
  - {series: 'tenure_api_errors_total{call="EditNode"}', values: 0+1x12}
  - {series: 'tenure_api_errors_total{call="EvictPod"}', values: 0 50x11}
  promql_expr_test:
  - {expr: *firing, eval_time: 15m}
  - expr: *firing
    eval_time: 35m
    exp_samples:
    - {labels: '{alertname="TenurePluginFailing", plugin="acme", hook="repair"}', value: 1}
    - {labels: '{alertname="TenureProviderFailing", provider="ec2", call="Describe"}', value: 1}
    - {labels: '{alertname="TenureAPICallsFailing", call="EditNode"}', value: 1}
