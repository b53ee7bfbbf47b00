nodes:
  n1:
    blockedBy:
    - kind: NoRoom
    - kind: DoNotDisrupt
    decision: Blocked
now: '2026-03-02T12:00:00Z'
