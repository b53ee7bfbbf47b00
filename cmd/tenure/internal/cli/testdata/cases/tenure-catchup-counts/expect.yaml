nodes:
  n1:
    decision: InProgress
  n2:
    blockedBy:
    - kind: CatchUp
    decision: Blocked
now: '2026-03-02T12:00:00Z'
