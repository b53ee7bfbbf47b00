---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: tenurepools.tenure.sh
spec:
  group: tenure.sh
  names:
    categories:
    - tenure-sh
    kind: TenurePool
    listKind: TenurePoolList
    plural: tenurepools
    shortNames:
    - tp
    singular: tenurepool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.provider
      name: Provider
      type: string
    - jsonPath: .spec.enforcement
      name: Enforcement
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.blocked
      name: Blocked
      type: integer
    - jsonPath: .status.inProgress
      name: In-progress
      type: integer
    - jsonPath: .status.pause.since
      name: Paused
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          TenurePool is a set of nodes, the policies that say when each one goes, and
          the limits on how.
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
            description: PoolSpec is what an operator asks of a pool.
            properties:
              budgets:
                description: Budgets limit how many nodes are disrupted at once. The
                  smallest that applies holds; where none does, 10%.
                items:
                  description: Budget limits how many of a pool's nodes are disrupted
                    at once.
                  properties:
                    applies:
                      description: 'Applies is During the window (the default), Outside
                        it, or Only: during it, and no node may start outside it.'
                      enum:
                      - During
                      - Outside
                      - Only
                      type: string
                    duration:
                      description: Duration is how long each window lasts, its end
                        excluded.
                      maxLength: 32
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must be a duration with a unit, such as 90s, 2h or
                          1d12h
                        rule: 'type(self) == int ? self == 0 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h|d))+)$'')'
                    interval:
                      description: 'Interval is the pause between nodes: a node that
                        has gone for one of the budget''s reasons keeps its slot for
                        this long.'
                      maxLength: 32
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must be a duration with a unit, such as 90s, 2h or
                          1d12h
                        rule: 'type(self) == int ? self == 0 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h|d))+)$'')'
                    maxDomains:
                      description: MaxDomains is how many values of topologyKey may
                        be disrupted at once. The default is all.
                      format: int32
                      minimum: 1
                      type: integer
                    nodes:
                      anyOf:
                      - type: integer
                      - type: string
                      description: Nodes is a count, or a percentage of the pool's
                        nodes, rounded up. With topologyKey, it is for each value
                        of that label.
                      pattern: ^([0-9]{1,9}|(100|[0-9]{1,2})%)$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must not be negative
                        rule: type(self) in [string] || self >= 0
                    reasons:
                      description: Reasons are those that the budget applies to; all,
                        if none is given.
                      items:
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
                      maxItems: 7
                      type: array
                    schedule:
                      description: 'Schedule is a cron expression: a window opens
                        at each of its times.'
                      maxLength: 256
                      type: string
                    timeZone:
                      description: TimeZone is the schedule's, such as Europe/Berlin.
                        The default is UTC.
                      type: string
                    topologyKey:
                      description: TopologyKey is a node label, such as topology.kubernetes.io/zone.
                        The nodes that lack it count as one value, and go one at a
                        time.
                      maxLength: 317
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                  required:
                  - nodes
                  type: object
                  x-kubernetes-validations:
                  - message: a window needs both schedule and duration
                    rule: has(self.schedule) == has(self.duration)
                  - message: 'applies and timeZone need a window: give schedule and
                      duration'
                    rule: has(self.schedule) || !(has(self.applies) || has(self.timeZone))
                  - message: 'maxDomains counts the values of a label: give topologyKey'
                    rule: has(self.topologyKey) || !has(self.maxDomains)
                  - message: 'applies: Only with no nodes would allow none at any
                      time: give the count for the window'
                    rule: '!has(self.applies) || self.applies != ''Only'' || (type(self.nodes)
                      == int ? self.nodes != 0 : self.nodes != ''0'' && self.nodes
                      != ''0%'')'
                maxItems: 50
                type: array
              catchUpBudget:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  CatchUpBudget is how many Forceful nodes that are past their deadline
                  already may drain at once: a count, or a percentage of the pool. The default is 25%.
                pattern: ^([0-9]{1,9}|(100|[0-9]{1,2})%)$
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must not be negative
                  rule: type(self) in [string] || self >= 0
              consolidation:
                description: Consolidation removes nodes that are not needed, and
                  swaps dear ones for cheaper.
                properties:
                  evictionCost:
                    description: 'EvictionCost is how much calm is worth: an eviction
                      costs as much as running the pool''s average pod for this long.
                      The default is 5h.'
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration with a unit, such as 90s, 2h or
                        1d12h
                      rule: 'type(self) == int ? self == 0 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h|d))+)$'')'
                  stabilizationWindow:
                    description: StabilizationWindow keeps the pool at its highest
                      need within this time. The default is 5m; 0 turns it off.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration with a unit, such as 90s, 2h or
                        1d12h
                      rule: 'type(self) == int ? self == 0 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h|d))+)$'')'
                  when:
                    description: When is which nodes may go. The default is EmptyOrUnderutilized
                      with launch, and Never without.
                    enum:
                    - EmptyOrUnderutilized
                    - Empty
                    - Never
                    type: string
                type: object
              drain:
                description: Drain times the eviction of a node's pods.
                properties:
                  gracePeriod:
                    description: |-
                      GracePeriod is the time that an Eventual or Forceful drain gets. If
                      neither the pool nor a verdict states one, it is 1h; 0 skips the drain.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration with a unit, such as 90s, 2h or
                        1d12h
                      rule: 'type(self) == int ? self == 0 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h|d))+)$'')'
                  loadBalancerDelay:
                    description: LoadBalancerDelay is the least time between a node's
                      exclusion from load balancers and its end. The default is 30s.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration with a unit, such as 90s, 2h or
                        1d12h
                      rule: 'type(self) == int ? self == 0 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h|d))+)$'')'
                  singleReplica:
                    description: 'SingleReplica is how the pod of a one-replica Deployment
                      moves: Restart (the default), which has no downtime, or Evict.'
                    enum:
                    - Restart
                    - Evict
                    type: string
                type: object
              drift:
                description: Drift replaces launched nodes that no longer fit the
                  pool.
                properties:
                  mode:
                    description: Mode is Graceful, Eventual or Never. The default
                      is Graceful with launch, and Never without.
                    enum:
                    - Graceful
                    - Eventual
                    - Never
                    type: string
                type: object
              enforcement:
                default: Enforce
                description: Enforcement is Enforce, or Observe to decide and report
                  but touch and launch nothing.
                enum:
                - Enforce
                - Observe
                type: string
              gates:
                description: Gates are steps of your own that a retirement waits for,
                  in order, before the drain or the termination.
                items:
                  description: Gate is a step of the user's own that a retirement
                    waits for.
                  properties:
                    before:
                      description: Before is Drain, while the node's pods still run,
                        or Termination, when only its DaemonSet pods do.
                      enum:
                      - Drain
                      - Termination
                      type: string
                    cronJob:
                      description: CronJob names a suspended CronJob in Tenure's namespace.
                        A Job is made from it, and opens the gate by succeeding.
                      maxLength: 52
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    name:
                      description: 'Name is also in the annotation that opens the
                        gate: gate.tenure.sh/NAME=open on the Node.'
                      maxLength: 40
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    onTimeout:
                      description: 'OnTimeout is what follows the timeout, or a Job
                        that fails: Proceed, or CallOff to leave the node in service.'
                      enum:
                      - Proceed
                      - CallOff
                      type: string
                    reasons:
                      description: Reasons are those that the gate applies to; all,
                        if none is given.
                      items:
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
                      maxItems: 7
                      type: array
                    runOnNode:
                      description: RunOnNode runs the Job's pods on the node that
                        is retiring, in spite of its taint and its cordon.
                      type: boolean
                    timeout:
                      description: Timeout is how long the gate is awaited. A deadline
                        may end it sooner.
                      maxLength: 32
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must be longer than 0
                        rule: type(self) == string && self.matches('[1-9]')
                      - message: must be a duration with a unit, such as 90s, 2h or
                          1d12h
                        rule: 'type(self) == int ? self == 0 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h|d))+)$'')'
                  required:
                  - before
                  - name
                  - onTimeout
                  - timeout
                  type: object
                  x-kubernetes-validations:
                  - message: 'runOnNode is for a Job: give cronJob too'
                    rule: has(self.cronJob) || !has(self.runOnNode) || !self.runOnNode
                maxItems: 16
                type: array
                x-kubernetes-validations:
                - message: give each gate a name of its own
                  rule: self.all(a, self.exists_one(b, b.name == a.name))
              launch:
                description: Launch has the pool launch nodes for pending pods.
                properties:
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels go on every node that is launched.
                    type: object
                  limits:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Limits cap the pool's allocatable resources, and
                      with the key "nodes" its size.
                    type: object
                  minNodes:
                    description: MinNodes is the pool's least size, whatever its pods
                      need. Limits still hold.
                    format: int32
                    maximum: 5000
                    minimum: 0
                    type: integer
                  minValues:
                    additionalProperties:
                      format: int32
                      type: integer
                    description: MinValues has each launch name at least this many
                      values of a label, such as the instance family, for the cloud
                      to choose from.
                    maxProperties: 16
                    type: object
                  requirements:
                    description: Requirements narrow the provider's offerings by their
                      node labels.
                    items:
                      description: |-
                        A node selector requirement is a selector that contains values, a key, and an operator
                        that relates the key and values.
                      properties:
                        key:
                          description: The label key that the selector applies to.
                          type: string
                        operator:
                          description: |-
                            Represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                          type: string
                        values:
                          description: |-
                            An array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. If the operator is Gt or Lt, the values
                            array must have a single element, which will be interpreted as an integer.
                            This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 100
                    type: array
                  spare:
                    description: Spare is room that the pool keeps free. Any pod may
                      use it, and it is then made good.
                    items:
                      description: Spare is room for more pods of one size. They tolerate
                        the pool's own taints.
                      properties:
                        nodeSelector:
                          additionalProperties:
                            type: string
                          description: NodeSelector keeps the room on nodes with these
                            labels, such as those of one zone.
                          type: object
                        pods:
                          description: Pods is how many.
                          format: int32
                          maximum: 5000
                          minimum: 0
                          type: integer
                        requests:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: Requests are those of each pod.
                          minProperties: 1
                          type: object
                      required:
                      - pods
                      - requests
                      type: object
                    maxItems: 16
                    type: array
                  startupTaints:
                    description: StartupTaints go on every node that is launched,
                      for something else to remove. Pods need not tolerate them.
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
                    description: Taints go on every node that is launched.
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
                  weight:
                    description: 'Weight orders the pools: a higher one is tried first.'
                    format: int32
                    type: integer
                type: object
              nodeSelector:
                description: NodeSelector adopts the nodes that it matches.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: 'an empty nodeSelector would adopt every node: give matchLabels
                    or matchExpressions'
                  rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions)
                    && size(self.matchExpressions) > 0)
              policies:
                description: Policies say when a node goes. The built-in runs on every
                  hook unless it is switched off.
                properties:
                  candidate:
                    description: Candidate holds back, taints and orders the nodes
                      that are due.
                    items:
                      description: Policy is one plugin on one hook.
                      properties:
                        enabled:
                          description: Enabled, when false, switches the plugin off
                            for this hook.
                          type: boolean
                        plugin:
                          description: Plugin is a name from tenure.yaml. The default
                            is builtin.
                          type: string
                        settings:
                          description: Settings are the plugin's own, and are validated
                            by it.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        shadow:
                          description: Shadow, when true, has the plugin's verdicts
                            shown and counted, but not acted on. The pool behaves
                            as if it lacked this entry.
                          type: boolean
                      type: object
                    maxItems: 32
                    type: array
                  expiration:
                    description: Expiration says when a node is too old, and in which
                      mode it goes.
                    items:
                      description: Policy is one plugin on one hook.
                      properties:
                        enabled:
                          description: Enabled, when false, switches the plugin off
                            for this hook.
                          type: boolean
                        plugin:
                          description: Plugin is a name from tenure.yaml. The default
                            is builtin.
                          type: string
                        settings:
                          description: Settings are the plugin's own, and are validated
                            by it.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        shadow:
                          description: Shadow, when true, has the plugin's verdicts
                            shown and counted, but not acted on. The pool behaves
                            as if it lacked this entry.
                          type: boolean
                      type: object
                    maxItems: 32
                    type: array
                  repair:
                    description: Repair says when a node is unhealthy, and whether
                      to reboot or replace it.
                    items:
                      description: Policy is one plugin on one hook.
                      properties:
                        enabled:
                          description: Enabled, when false, switches the plugin off
                            for this hook.
                          type: boolean
                        plugin:
                          description: Plugin is a name from tenure.yaml. The default
                            is builtin.
                          type: string
                        settings:
                          description: Settings are the plugin's own, and are validated
                            by it.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        shadow:
                          description: Shadow, when true, has the plugin's verdicts
                            shown and counted, but not acted on. The pool behaves
                            as if it lacked this entry.
                          type: boolean
                      type: object
                    maxItems: 32
                    type: array
                type: object
              prices:
                description: Prices correct the provider's, as for a savings plan.
                  The first rule that matches a machine holds.
                items:
                  description: PriceRule says what some of a pool's machines really
                    cost, as under a savings plan.
                  properties:
                    adjustment:
                      description: Adjustment changes the provider's price by a percentage,
                        such as -28% or +10%.
                      pattern: ^(-[0-9]{1,2}|\+[0-9]{1,4})(\.[0-9]{1,6})?%$
                      type: string
                    price:
                      description: Price replaces the provider's price for an hour,
                        such as "0.05".
                      pattern: ^[0-9]{1,9}(\.[0-9]{1,10})?$
                      type: string
                    requirements:
                      description: Requirements choose the machines by their node
                        labels. Unless one names the capacity type, the rule is for
                        on-demand alone.
                      items:
                        description: |-
                          A node selector requirement is a selector that contains values, a key, and an operator
                          that relates the key and values.
                        properties:
                          key:
                            description: The label key that the selector applies to.
                            type: string
                          operator:
                            description: |-
                              Represents a key's relationship to a set of values.
                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                            type: string
                          values:
                            description: |-
                              An array of string values. If the operator is In or NotIn,
                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                              the values array must be empty. If the operator is Gt or Lt, the values
                              array must have a single element, which will be interpreted as an integer.
                              This array is replaced during a strategic merge patch.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - key
                        - operator
                        type: object
                      maxItems: 100
                      type: array
                  type: object
                  x-kubernetes-validations:
                  - message: give either adjustment or price
                    rule: has(self.adjustment) != has(self.price)
                  - message: a price needs requirements that name the instance types
                      that it is for
                    rule: '!has(self.price) || has(self.requirements) && size(self.requirements)
                      > 0'
                maxItems: 100
                type: array
              provider:
                description: 'Provider owns the machines: ec2, autoscaling, karpenter,
                  sim, or the name of an external provider.'
                maxLength: 63
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: 'a pool keeps its provider: make a new pool instead'
                  rule: self == oldSelf
              providerConfig:
                description: ProviderConfig is the provider's own, and is validated
                  by it.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replacement:
                description: Replacement orders a node's end and its replacement's
                  start. The default is LaunchFirst.
                enum:
                - LaunchFirst
                - TerminateFirst
                - PreferLaunchFirst
                type: string
            required:
            - provider
            type: object
            x-kubernetes-validations:
            - message: give nodeSelector to adopt nodes, launch to launch them, or
                both
              rule: has(self.nodeSelector) || has(self.launch)
          status:
            description: PoolStatus is what the controller reports of a pool.
            properties:
              blocked:
                description: Blocked is how many of them are due but blocked.
                format: int32
                type: integer
              conditions:
                description: Conditions are Ready, and Warning for what deserves a
                  look but stops nothing.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              inProgress:
                description: InProgress is how many are being retired or rebooted;
                  under Observe, how many would start.
                format: int32
                type: integer
              learned:
                description: Learned is what the pool's nodes gain after they join,
                  which new ones are expected to gain too.
                properties:
                  settings:
                    description: Settings is a digest of the launch settings that
                      those nodes had. When it changes, the rest is in doubt.
                    type: string
                  types:
                    description: Types are in order of name.
                    items:
                      description: LearnedType is what a new node of one instance
                        type is expected to gain.
                      properties:
                        aliases:
                          additionalProperties:
                            type: string
                          description: Aliases are labels that repeat the value of
                            another, such as the zone's. Each is given with that other
                            label.
                          type: object
                        declaredFeatures:
                          description: DeclaredFeatures are those that its kubelets
                            declare. FeaturesKnown is set if the cluster's nodes declare
                            any, so that the list is complete.
                          items:
                            type: string
                          type: array
                        dependent:
                          description: Dependent are labels whose value depends on
                            the zone or the capacity type.
                          items:
                            description: DependentLabel is a label whose value is
                              known only where a node has shown it.
                            properties:
                              key:
                                type: string
                              "on":
                                description: On is the label that it depends on.
                                type: string
                              values:
                                additionalProperties:
                                  type: string
                                description: Values has its value for each value of
                                  On.
                                type: object
                            required:
                            - key
                            - "on"
                            - values
                            type: object
                          type: array
                        featuresKnown:
                          type: boolean
                        instanceType:
                          type: string
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels have the value of its newest nodes.
                          type: object
                        misses:
                          description: Misses are what a new node was expected to
                            gain, and did not.
                          items:
                            description: Miss keeps a pool from counting on something
                              for a while.
                            properties:
                              got:
                                anyOf:
                                - type: integer
                                - type: string
                                description: Got is how much of a resource the node
                                  did have.
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              kind:
                                description: MissKind is the kind of thing that a
                                  new node lacked.
                                type: string
                              name:
                                type: string
                              nodeAt:
                                description: NodeAt is when the node was created.
                                  A node that is no older ends the miss by having
                                  the thing.
                                format: date-time
                                type: string
                              poolGeneration:
                                description: PoolGeneration is the pool's at the time.
                                  An edit may be the remedy, so it ends the wait.
                                format: int64
                                type: integer
                              tries:
                                description: Tries counts the misses in a row, and
                                  Until is when the next try may be made.
                                format: int32
                                type: integer
                              until:
                                format: date-time
                                type: string
                            required:
                            - kind
                            - name
                            - nodeAt
                            - tries
                            - until
                            type: object
                          type: array
                        newestNodeAt:
                          description: NewestNodeAt is when the newest node that was
                            seen to finish starting was created.
                          format: date-time
                          type: string
                        resources:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: Resources take the place of the provider's
                            amounts.
                          type: object
                        slices:
                          description: Slices are what its drivers publish, less what
                            differs from node to node.
                          x-kubernetes-preserve-unknown-fields: true
                        unconfirmed:
                          description: Unconfirmed are the keys of Labels that a person
                            may have added, since no node that joined after UnconfirmedSince
                            has had them.
                          items:
                            type: string
                          type: array
                        unconfirmedSince:
                          format: date-time
                          type: string
                        unlisted:
                          description: Unlisted are the provider's resources that
                            its nodes publish as devices, and do not list.
                          items:
                            description: ResourceName is the name identifying various
                              resources in a ResourceList.
                            type: string
                          type: array
                      required:
                      - instanceType
                      type: object
                    type: array
                required:
                - settings
                type: object
              load:
                description: Load is the history from which consolidation learns how
                  long a saving lasts. An entry holds until the next.
                items:
                  description: Load is the most that a pool's pods asked for, for
                    a time.
                  properties:
                    at:
                      description: At is when that time began.
                      format: date-time
                      type: string
                    milliPrice:
                      description: MilliPrice is what their requests were worth for
                        an hour, in thousandths of the unit of the pool's prices.
                      format: int64
                      type: integer
                  required:
                  - at
                  - milliPrice
                  type: object
                type: array
              need:
                description: Need is the stabilization window's history. An entry
                  holds until the next.
                items:
                  description: Need is a pool's allocatable resources less what consolidation
                    could take away.
                  properties:
                    at:
                      description: At is when the need began.
                      format: date-time
                      type: string
                    memory:
                      description: Memory is in bytes.
                      format: int64
                      type: integer
                    milliCPU:
                      description: MilliCPU is in thousandths of a CPU.
                      format: int64
                      type: integer
                  required:
                  - at
                  - memory
                  - milliCPU
                  type: object
                type: array
              nodes:
                description: Nodes is how many nodes the pool holds.
                format: int32
                type: integer
              pause:
                description: Pause is set while the pool is paused.
                properties:
                  by:
                    description: By is the user who ran `tenure pause`. An annotation
                      that was set by hand names nobody.
                    type: string
                  clusterWide:
                    description: ClusterWide means that the pause is from `tenure
                      pause --all`.
                    type: boolean
                  reason:
                    description: Reason is what that user gave as --reason.
                    type: string
                  since:
                    description: Since is when the pause began. For an annotation
                      that was set by hand, it is when the controller first saw that.
                    format: date-time
                    type: string
                  until:
                    description: Until is when the pause ends by itself. Without it,
                      the pause lasts until `tenure resume`.
                    format: date-time
                    type: string
                required:
                - since
                type: object
              price:
                description: Price is what its nodes cost an hour, and how little
                  they could.
                properties:
                  hourly:
                    description: Hourly is the price of an hour, such as "12.5". It
                      leaves out the unpriced nodes, and is not set if all are.
                    type: string
                  listPricedNodes:
                    description: ListPricedNodes count at EC2's on-demand list price
                      in us-east-1, since their provider gives none.
                    format: int32
                    type: integer
                  lowerBound:
                    description: |-
                      LowerBound is what the pods of the same nodes would cost at the pool's best prices, if nodes came in fractions and ran no daemons.
                      The pool's minimum size and spare room count as far as they are paid for.
                    type: string
                  reservedNodes:
                    description: ReservedNodes add nothing, since a capacity reservation
                      is paid for whether or not it is used.
                    format: int32
                    type: integer
                  unpricedNodes:
                    description: UnpricedNodes have no known price. A rule in spec.prices
                      can give them one.
                    format: int32
                    type: integer
                type: object
              roll:
                description: Roll is the run of retirements that is under way, or
                  else the last one.
                properties:
                  blocked:
                    description: Blocked is how many are held by something that has
                      no known end.
                    format: int32
                    type: integer
                  delays:
                    description: Delays are the waits that LikelyEnd includes, beside
                      the count that the budgets allow.
                    items:
                      description: 'RollDelay is a kind of wait in a roll: Pause,
                        Window, Interval, UntriedNodes, Workloads or Hold.'
                      type: string
                    type: array
                  done:
                    description: Done is how many nodes have been replaced, removed
                      or rebooted.
                    format: int32
                    type: integer
                  endedAt:
                    description: EndedAt is set once no node is left.
                    format: date-time
                    type: string
                  forcedBy:
                    description: ForcedBy is when the blocked nodes are gone at the
                      latest, if each has a maxAge, a date or a deadline.
                    format: date-time
                    type: string
                  inProgress:
                    description: InProgress is how many are under way.
                    format: int32
                    type: integer
                  likelyEnd:
                    description: LikelyEnd is when all but the blocked nodes should
                      be done. It is not set during a pause that has no end.
                    format: date-time
                    type: string
                  reasons:
                    description: Reasons are those that its nodes go for.
                    items:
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
                    type: array
                  recent:
                    description: Recent are the last ten nodes to be done, in this
                      roll or an earlier one.
                    items:
                      description: RollTurn is the time for which one node held its
                        slot in the budget.
                      properties:
                        endedAt:
                          description: EndedAt is when it was drained and its replacement
                            Ready, or it was back from its reboot.
                          format: date-time
                          type: string
                        startedAt:
                          description: StartedAt is when its retirement began.
                          format: date-time
                          type: string
                      required:
                      - endedAt
                      - startedAt
                      type: object
                    type: array
                  secondsPerNode:
                    description: 'SecondsPerNode is the time that LikelyEnd gives
                      each node: the median of Recent, or five minutes while that
                      is empty.'
                    format: int32
                    type: integer
                  startedAt:
                    description: StartedAt is when its first node fell due.
                    format: date-time
                    type: string
                  waiting:
                    description: Waiting is how many wait for their turn or for a
                      known time. Those that fall due before the likely end are among
                      them.
                    format: int32
                    type: integer
                required:
                - startedAt
                type: object
              specDigest:
                description: SpecDigest identifies the spec that the controller last
                  saw, so that an edited copy of the pool is not taken for it.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name is a label value on nodes, so it has 63 characters at
            most
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
