about: A dump that lacks the Namespace kube-system shows a pause of all in the pool's status.
now: '2026-03-02T12:00:00Z'
nodes:
  later-1:
    blockedBy:
    - {kind: Paused, why: the pool is paused cluster-wide by on-call}
