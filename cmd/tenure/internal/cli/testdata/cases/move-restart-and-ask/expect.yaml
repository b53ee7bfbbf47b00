about: A budget that allows nothing stops neither a restart nor a request to an operator, and the plan says how each such pod moves.
now: '2026-03-02T12:00:00Z'
nodes:
  restarts: {decision: Start, moves: [{pod: default/wiki-1, how: Restart}]}
  asks: {decision: Start, moves: [{pod: default/pg-1, how: Ask}]}
  evicts: {decision: Start, moves: [{pod: default/cron-1, how: Evict}]}
  blocked: {decision: Blocked, blockedBy: [{kind: PodDisruptionBudget, name: default/shop}]}
  alone: {decision: Start, moves: [{pod: default/blog-1, how: Evict}]}
