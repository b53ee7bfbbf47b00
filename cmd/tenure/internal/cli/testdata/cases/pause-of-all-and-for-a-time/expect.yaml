about: A pause of all holds a pool with no annotation, unless it was resumed. One that has ended holds nothing, and one that cannot be read has no end.
now: '2026-03-02T12:00:00Z'
nodes:
  later-1:
    blockedBy:
    - {kind: Paused, until: '2026-03-02T14:00:00Z', why: 'the pool is paused cluster-wide by on-call: failover'}
  resumed-1: {decision: Start}
  garbled-1:
    blockedBy:
    - {kind: Paused, until: null}
