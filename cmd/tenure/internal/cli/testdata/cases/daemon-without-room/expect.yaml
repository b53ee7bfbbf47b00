about: Of three pending daemon pods, one has room and one can preempt. The third is reported, and nothing is launched.
now: '2026-03-02T12:00:00Z'
launches: {count: 0}
unschedulable: [ops/logs-full]
