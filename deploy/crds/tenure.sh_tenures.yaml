---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: tenures.tenure.sh
spec:
  group: tenure.sh
  names:
    categories:
    - tenure-sh
    kind: Tenure
    listKind: TenureList
    plural: tenures
    shortNames:
    - tn
    singular: tenure
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .spec.pool
      name: Pool
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.decision
      name: Decision
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.blocker
      name: Blocker
      type: string
    - jsonPath: .status.mode
      name: Mode
      type: string
    - jsonPath: .status.dueAt
      name: Due
      type: string
    - jsonPath: .status.deadline
      name: Deadline
      type: string
    - jsonPath: .status.retirement.gates[?(@.state=="Awaited")].name
      name: Gate
      type: string
    - jsonPath: .status.why
      name: Why
      priority: 1
      type: string
    - jsonPath: .status.next
      name: Next
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Tenure is the life of one node, from its launch or adoption to its end. The
          controller writes each intent here before it acts, so a restart loses nothing.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: TenureSpec is the part of a Tenure that is asked for.
            properties:
              cancel:
                description: Cancel asks the controller to call off the retirement
                  under way. It clears the field when it has.
                type: boolean
              pool:
                description: Pool holds the node.
                type: string
            required:
            - pool
            type: object
          status:
            description: Status is no subresource, so that one write creates a Tenure
              with its intent.
            properties:
              action:
                description: Action is what is done to a node.
                type: string
              backOff:
                description: BackOff delays the next try after a retirement that was
                  stuck, called off or cancelled.
                properties:
                  cancelled:
                    description: Cancelled means that a person asked for it, so it
                      holds for every mode and not only Graceful.
                    type: boolean
                  gate:
                    description: Gate names the gate that called it off, if one did.
                    type: string
                  mode:
                    description: Mode is how much a retirement waits for.
                    type: string
                  noRoom:
                    type: boolean
                  poolGeneration:
                    description: PoolGeneration is the pool's when it was called off.
                      An edit may be the remedy, so it ends the wait.
                    format: int64
                    type: integer
                  reason:
                    description: Reason and Mode are those of the retirement that
                      was called off. A stuck drain has neither, and holds all that
                      are Graceful.
                    enum:
                    - Interrupted
                    - Requested
                    - Scheduled
                    - Unhealthy
                    - Expired
                    - Drifted
                    - Empty
                    - Underutilized
                    type: string
                  refused:
                    description: Refused means that an operator was asked to move
                      its pod, and did not.
                    type: boolean
                  tries:
                    description: Tries counts the retirements that were stuck or called
                      off, each within a day of the last.
                    format: int32
                    type: integer
                  until:
                    format: date-time
                    type: string
                  why:
                    description: Why says what it was called off for, and NoRoom whether
                      that was a lack of room.
                    type: string
                  writeRefused:
                    description: WriteRefused means that the API server kept refusing
                      a write, which Why quotes.
                    type: boolean
                required:
                - until
                type: object
              blockedBy:
                description: |-
                  BlockedBy is what keeps a due node from starting, or holds up its retirement: eight at most, with each kind among them if it can be.
                  It is for people, and the controller decides nothing from it. A change is stored once it has lasted a few seconds, or longer if many nodes change together.
                items:
                  description: Blocker is one thing that holds a node back.
                  properties:
                    cause:
                      description: Cause tells apart the blockers of one kind that
                        need different remedies.
                      type: string
                    kind:
                      description: Kind is what sort of thing it is, such as PodDisruptionBudget,
                        Budget or WriteRefused.
                      type: string
                    name:
                      description: Name is the node, namespace/name, the plugin or
                        the pool.
                      type: string
                    until:
                      description: Until is when it ends by itself, if that is known.
                      format: date-time
                      type: string
                    why:
                      description: Why is one sentence for a person.
                      type: string
                  required:
                  - kind
                  type: object
                type: array
              blocker:
                description: Blocker names the first of them and counts the rest,
                  for kubectl get.
                type: string
              createdAt:
                description: CreatedAt is when the node, or before it its instance,
                  came to be.
                format: date-time
                type: string
              deadline:
                description: Deadline is when the instance is told to terminate at
                  the latest. For a Kept node, that is when the keep ends.
                format: date-time
                type: string
              decidedBy:
                items:
                  description: Decider is a plugin behind a decision.
                  properties:
                    digest:
                      type: string
                    plugin:
                      type: string
                    version:
                      type: string
                  required:
                  - plugin
                  type: object
                type: array
              decision:
                description: Decision is what the engine makes of a node now.
                type: string
              disruptions:
                description: Disruptions are the PodDisruptionBudgets that the node's
                  drain drew on, until its pods' successors are Ready.
                items:
                  description: Disruption is a drain's use of a PodDisruptionBudget.
                  properties:
                    at:
                      format: date-time
                      type: string
                    healthy:
                      description: Healthy is how many healthy pods it had when the
                        drain began.
                      format: int32
                      type: integer
                    name:
                      type: string
                    namespace:
                      description: Namespace and Name are the budget's.
                      type: string
                    onNode:
                      description: OnNode is how many of those were on this node.
                      format: int32
                      type: integer
                  required:
                  - at
                  - healthy
                  - name
                  - namespace
                  - onNode
                  type: object
                type: array
              drain:
                description: Drain is the node's latest drain of pods, by which their
                  successors are known to have been moved.
                properties:
                  endedAt:
                    format: date-time
                    type: string
                  load:
                    description: Load is set for a consolidation. It is a digest of
                      the cluster's load, under which the pods are not consolidated
                      again.
                    type: string
                  startedAt:
                    format: date-time
                    type: string
                  workloads:
                    description: Workloads are the pods' controllers, as namespace/kind/name.
                    items:
                      type: string
                    type: array
                required:
                - startedAt
                - workloads
                type: object
              dueAt:
                description: DueAt is when the reason fell, or falls, due.
                format: date-time
                type: string
              episodes:
                description: Episodes keep the start of conditions whose own time
                  was reset or missing.
                items:
                  description: Episode is a stretch of one condition.
                  properties:
                    reported:
                      description: Reported is the condition's own time when last
                        seen, if it had one.
                      format: date-time
                      type: string
                    since:
                      description: Since is when the episode began.
                      format: date-time
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - since
                  - status
                  - type
                  type: object
                type: array
              failedReboot:
                description: FailedReboot is a planned reboot that did not work. It
                  stops the pool's planned reboots while its request stands.
                properties:
                  bootID:
                    description: BootID is the one that the request named.
                    type: string
                  why:
                    type: string
                required:
                - bootID
                - why
                type: object
              group:
                description: Group is what the instance belongs to, in the provider's
                  own terms. It may be the only way to ask about it once the Node
                  has gone.
                type: string
              history:
                description: History has the node's last 20 faults, oldest first.
                  Policies are given them as its episodes.
                items:
                  description: Fault is a time in which one of a node's conditions
                    showed a fault.
                  properties:
                    action:
                      description: Action is the repair that was begun for it, if
                        one was.
                      type: string
                    reason:
                      type: string
                    since:
                      format: date-time
                      type: string
                    status:
                      description: Status and Reason are the condition's when the
                        fault began.
                      type: string
                    type:
                      type: string
                    until:
                      description: Until is left out while the fault lasts.
                      format: date-time
                      type: string
                  required:
                  - since
                  - status
                  - type
                  type: object
                type: array
              image:
                description: Image is the machine's, as its provider names it.
                type: string
              instanceType:
                type: string
              jobs:
                description: Jobs are the Jobs of gates that may not have ended. One
                  that no gate waits for is stopped.
                items:
                  description: GateJob is a gate's Job that may not have ended.
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                    uid:
                      description: UID is stored while the Job is still suspended.
                        Only the Job with this UID is ever started.
                      type: string
                  required:
                  - name
                  - namespace
                  type: object
                type: array
              karpenterReboot:
                description: KarpenterReboot is a reboot of Karpenter's that the node
                  is left to.
                properties:
                  bootedAt:
                    description: BootedAt is when it was first seen to be gone. Karpenter
                      lifts it at the new boot, before the node is Ready.
                    format: date-time
                    type: string
                  startedAt:
                    description: StartedAt is when the taint was first seen.
                    format: date-time
                    type: string
                required:
                - startedAt
                type: object
              lastRetirement:
                description: LastRetirement is set in a pool whose budgets have an
                  interval or maxDomains, which are worked out from it.
                properties:
                  endedAt:
                    format: date-time
                    type: string
                  reason:
                    description: Reason is why a node goes.
                    enum:
                    - Interrupted
                    - Requested
                    - Scheduled
                    - Unhealthy
                    - Expired
                    - Drifted
                    - Empty
                    - Underutilized
                    type: string
                required:
                - endedAt
                type: object
              launch:
                description: Launch is set on a node that Tenure asked for.
                properties:
                  allocatable:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Allocatable is what the node is expected to offer.
                    type: object
                  bornDue:
                    description: BornDue means that the node works, but was expired
                      or drifted from the start, or is a copy that lacks a label that
                      pods need.
                    type: boolean
                  choices:
                    description: Choices are the acceptable offerings, best first.
                      All but a group are dropped once the node is Ready.
                    items:
                      description: Choice names an offering.
                      properties:
                        capacityType:
                          type: string
                        group:
                          description: Group is the group that is raised, which picks
                            the type and the zone itself.
                          type: string
                        instanceType:
                          type: string
                        reservation:
                          description: Reservation is the capacity reservation, for
                            the capacity type reserved.
                          type: string
                        zone:
                          type: string
                      required:
                      - instanceType
                      type: object
                    type: array
                  failedAt:
                    description: 'FailedAt is when the launch was found to have failed:
                      its node was not Ready in time, was sick, or was born due.'
                    format: date-time
                    type: string
                  for:
                    description: For is set if the node was launched for the pool's
                      minNodes or its spare room, and not for pods.
                    type: string
                  kept:
                    description: Kept means that the node is needed, although its
                      launch failed or the node that it was to replace is staying.
                    type: boolean
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels, Taints and StartupTaints are the pool's at
                      the time.
                    type: object
                  like:
                    description: Like is set instead of Choices for a node like another.
                    properties:
                      allocatable:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: ResourceList is a set of (resource name, quantity)
                          pairs.
                        type: object
                      group:
                        type: string
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                      name:
                        type: string
                      providerID:
                        type: string
                      taints:
                        items:
                          description: |-
                            The node this Taint is attached to has the "effect" on
                            any pod that does not tolerate the Taint.
                          properties:
                            effect:
                              description: |-
                                Required. The effect of the taint on pods
                                that do not tolerate the taint.
                                Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                              type: string
                            key:
                              description: Required. The taint key to be applied to
                                a node.
                              type: string
                            timeAdded:
                              description: TimeAdded represents the time at which
                                the taint was added.
                              format: date-time
                              type: string
                            value:
                              description: The taint value corresponding to the taint
                                key.
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        type: array
                    type: object
                  poolGeneration:
                    description: PoolGeneration is the pool's at the time. A failure
                      pauses launches only until the pool is edited.
                    format: int64
                    type: integer
                  readyAt:
                    description: ReadyAt is when the node was first Ready and healthy.
                    format: date-time
                    type: string
                  refill:
                    description: Refill means that the provider launches it unasked,
                      to make up for Like.
                    type: boolean
                  replaces:
                    description: Replaces names the Tenure that this one was launched
                      to replace.
                    type: string
                  requestedAt:
                    format: date-time
                    type: string
                  reserved:
                    description: Reserved means that the node registers with the taint
                      tenure.sh/reserved, so that its planned pods get there first.
                    type: boolean
                  startupTaints:
                    items:
                      description: |-
                        The node this Taint is attached to has the "effect" on
                        any pod that does not tolerate the Taint.
                      properties:
                        effect:
                          description: |-
                            Required. The effect of the taint on pods
                            that do not tolerate the taint.
                            Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: Required. The taint key to be applied to a
                            node.
                          type: string
                        timeAdded:
                          description: TimeAdded represents the time at which the
                            taint was added.
                          format: date-time
                          type: string
                        value:
                          description: The taint value corresponding to the taint
                            key.
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                    type: array
                  taints:
                    items:
                      description: |-
                        The node this Taint is attached to has the "effect" on
                        any pod that does not tolerate the Taint.
                      properties:
                        effect:
                          description: |-
                            Required. The effect of the taint on pods
                            that do not tolerate the taint.
                            Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: Required. The taint key to be applied to a
                            node.
                          type: string
                        timeAdded:
                          description: TimeAdded represents the time at which the
                            taint was added.
                          format: date-time
                          type: string
                        value:
                          description: The taint value corresponding to the taint
                            key.
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                    type: array
                  try:
                    description: Try is set if the node was launched for a pod that
                      seemed to have room, and that the scheduler kept refusing.
                    properties:
                      helped:
                        description: Helped means that the scheduler gave the node
                          one of the workload's pods that it had been refusing.
                        type: boolean
                      workload:
                        description: Workload is the pod's, as namespace/kind/name.
                        type: string
                    required:
                    - workload
                    type: object
                required:
                - requestedAt
                type: object
              maintenance:
                description: Maintenance is the provider's last word on a planned
                  event that will stop or reboot the instance. It may be moved or
                  withdrawn.
                properties:
                  at:
                    format: date-time
                    type: string
                  notBefore:
                    description: NotBefore is set if the instance is paid for until
                      then, and is the earliest that its node is replaced.
                    format: date-time
                    type: string
                  reboot:
                    description: Reboot means that the instance comes back from it,
                      with its disks.
                    type: boolean
                  why:
                    type: string
                required:
                - at
                type: object
              mode:
                description: Mode is how much a retirement waits for.
                type: string
              next:
                description: Next is what a launch or a retirement under way is waiting
                  for. It is stored as BlockedBy is.
                type: string
              nodeName:
                description: NodeName is empty until a launched instance joins.
                type: string
              nodeUID:
                description: |-
                  UID is a type that holds unique ID values, including UUIDs.  Because we
                  don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                  intent and helps make sure that UIDs and names do not get conflated.
                type: string
              notice:
                description: Notice is the provider's word that the instance will
                  be taken away.
                properties:
                  at:
                    format: date-time
                    type: string
                  why:
                    type: string
                required:
                - at
                type: object
              pausedAt:
                description: PausedAt is when a pause began to hold this node's clock.
                format: date-time
                type: string
              phase:
                description: Phase is where a node is in its life.
                enum:
                - Launching
                - Active
                - Candidate
                - Replacing
                - Draining
                - Detaching
                - Rebooting
                - Kept
                - Terminating
                - Retired
                type: string
              phaseSince:
                description: PhaseSince is when the phase began, moved back by any
                  pause.
                format: date-time
                type: string
              provider:
                description: Provider is kept so that an instance can be ended after
                  its pool is deleted.
                type: string
              providerID:
                description: 'ProviderID is the identity: a new node under an old
                  name is another node.'
                type: string
              reason:
                description: Reason is why a node goes.
                enum:
                - Interrupted
                - Requested
                - Scheduled
                - Unhealthy
                - Expired
                - Drifted
                - Empty
                - Underutilized
                type: string
              reboots:
                description: Reboots are the times of the node's latest reboots for
                  a repair. Planned reboots are not among them.
                items:
                  format: date-time
                  type: string
                type: array
              repair:
                description: Repair is the node's latest repair, from which restraint
                  is worked out.
                properties:
                  condition:
                    type: string
                  outcome:
                    description: Outcome is empty while the repair is unproven.
                    type: string
                  settledAt:
                    format: date-time
                    type: string
                  startedAt:
                    format: date-time
                    type: string
                required:
                - condition
                - startedAt
                type: object
              restarts:
                description: Restarts are the rollouts that were restarted to move
                  a pod, for as long as that pod is on the node.
                items:
                  description: RestartRecord is the restart of a Deployment's rollout.
                  properties:
                    at:
                      format: date-time
                      type: string
                    generation:
                      description: Generation is the Deployment's from before the
                        restart.
                      format: int64
                      type: integer
                    name:
                      type: string
                    namespace:
                      description: Namespace and Name are the pod's.
                      type: string
                  required:
                  - at
                  - generation
                  - name
                  - namespace
                  type: object
                type: array
              retirement:
                description: Retirement is the progress of the retirement or reboot
                  under way.
                properties:
                  asked:
                    description: Asked are the pods, as namespace/name, that their
                      operators are asked to move. The node's other pods wait for
                      them.
                    items:
                      type: string
                    type: array
                  bootID:
                    description: BootID is the node's from before the reboot.
                    type: string
                  catchingUp:
                    description: CatchingUp means that the deadline had passed, or
                      a pause had put it out of reach, before the node could start.
                    type: boolean
                  displaced:
                    additionalProperties:
                      format: int32
                      type: integer
                    description: Displaced counts, by namespace/kind/name of their
                      controller, the pods for which nothing is launched until the
                      node is back or gone.
                    type: object
                  drainStartedAt:
                    format: date-time
                    type: string
                  gates:
                    description: Gates are those of the pool's gates that the retirement
                      has come to.
                    items:
                      description: GateStatus is a gate that a retirement has come
                        to.
                      properties:
                        before:
                          description: GatePoint is the step of a retirement that
                            a gate comes before.
                          enum:
                          - Drain
                          - Termination
                          type: string
                        failed:
                          description: Failed means that the gate timed out, or that
                            its Job failed.
                          type: boolean
                        job:
                          description: Job names the gate's one Job, if it has one.
                          type: string
                        name:
                          type: string
                        since:
                          description: Since is when the wait began, moved back by
                            any pause.
                          format: date-time
                          type: string
                        state:
                          description: GateState is how far a gate has got.
                          enum:
                          - Awaited
                          - Opened
                          - Skipped
                          type: string
                        why:
                          description: Why says how the wait ended, or what is wrong
                            while it lasts.
                          type: string
                      required:
                      - before
                      - name
                      - since
                      - state
                      type: object
                    type: array
                  gracePeriodSeconds:
                    format: int64
                    type: integer
                  keep:
                    description: Keep is set when the instance is to be kept after
                      its drain, is kept, or could not be.
                    properties:
                      requested:
                        description: Requested means that a person asked for it, and
                          not a policy.
                        type: boolean
                      seconds:
                        description: Seconds is how long was asked for, counted from
                          Since.
                        format: int64
                        type: integer
                      since:
                        description: Since is when the node became Kept.
                        format: date-time
                        type: string
                      whyNot:
                        description: WhyNot says why the instance is not kept, or
                          was not kept for all of that time.
                        type: string
                    required:
                    - seconds
                    type: object
                  lastWaveAt:
                    description: LastWaveAt is when the pods that tolerate the taint
                      began to be evicted. Later ones have come back.
                    format: date-time
                    type: string
                  launchDeferred:
                    description: LaunchDeferred means that the drain went on with
                      no room for a pod that could not move yet.
                    type: boolean
                  like:
                    description: Like describes the node, so that one like it can
                      be asked for after it has gone.
                    properties:
                      allocatable:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: ResourceList is a set of (resource name, quantity)
                          pairs.
                        type: object
                      group:
                        type: string
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                      name:
                        type: string
                      providerID:
                        type: string
                      taints:
                        items:
                          description: |-
                            The node this Taint is attached to has the "effect" on
                            any pod that does not tolerate the Taint.
                          properties:
                            effect:
                              description: |-
                                Required. The effect of the taint on pods
                                that do not tolerate the taint.
                                Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                              type: string
                            key:
                              description: Required. The taint key to be applied to
                                a node.
                              type: string
                            timeAdded:
                              description: TimeAdded represents the time at which
                                the taint was added.
                              format: date-time
                              type: string
                            value:
                              description: The taint value corresponding to the taint
                                key.
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        type: array
                    type: object
                  maintenanceAt:
                    description: MaintenanceAt is the time of the scheduled maintenance
                      that the retirement is for. It ends or moves when that does.
                    format: date-time
                    type: string
                  rebootFailed:
                    description: RebootFailed means that the node is being replaced
                      because a reboot did not cure it.
                    type: boolean
                  rebootRepeated:
                    description: RebootRepeated means that the call for a planned
                      reboot had no effect, and is being made once more.
                    type: boolean
                  replacementOwed:
                    description: ReplacementOwed means that the node went ahead of
                      its replacement, and keeps its slot in the budget until that
                      is Ready.
                    type: boolean
                  roll:
                    description: Roll means that the retirement is part of a roll,
                      or is ahead of scheduled maintenance, so it waits for what an
                      expiry would.
                    type: boolean
                  shrink:
                    description: Shrink tells the provider that nothing should make
                      up for the instance.
                    type: boolean
                  staleGates:
                    description: StaleGates names the gates whose annotation was on
                      the node before the retirement began. It opens nothing, and
                      is being removed.
                    items:
                      type: string
                    type: array
                  startedAt:
                    format: date-time
                    type: string
                type: object
              softTaintSince:
                description: SoftTaintSince is when a Candidate last had to give up
                  its NoSchedule taint. It waits an hour for the next.
                format: date-time
                type: string
              terminatedAt:
                description: TerminatedAt is when the instance was confirmed gone.
                  A node that something else removed has none.
                format: date-time
                type: string
              topology:
                additionalProperties:
                  type: string
                description: Topology has the labels that the pool's budgets count
                  by, as they were in the node's last retirement.
                type: object
              why:
                description: Why is one sentence for a person.
                type: string
              zone:
                type: string
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .status.nodeName
    - jsonPath: .status.phase
    - jsonPath: .spec.pool
    served: true
    storage: true
    subresources: {}
