launches:
  count: 0
now: '2026-03-02T12:00:00Z'
