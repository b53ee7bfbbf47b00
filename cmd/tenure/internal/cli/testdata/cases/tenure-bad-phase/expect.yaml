error:
- Drainig
now: '2026-03-02T12:00:00Z'
