about: A marked agent leaves its node empty, and a new node reserves for one, although each has an owner of its own. A pod that is only tied to its node keeps it.
now: '2026-03-02T12:00:00Z'
nodes:
  agent-only: {decision: Start, reason: Empty}
  database: {decision: Keep}
launches: {count: 1, include: [{instanceType: five}]}
