---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: tenurehistories.tenure.sh
spec:
  group: tenure.sh
  names:
    kind: TenureHistory
    listKind: TenureHistoryList
    plural: tenurehistories
    singular: tenurehistory
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .from
      name: From
      type: string
    - jsonPath: .until
      name: Until
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: TenureHistory is one page of the record that `tenure history`
          reads. The controller writes it, and decides nothing by it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          entries:
            items:
              description: HistoryEntry is one thing that happened.
              properties:
                action:
                  description: Action is what is done to a node.
                  type: string
                askedBy:
                  description: AskedBy is the user who asked for a retirement or a
                    pause, and DecidedBy are the plugins behind any other retirement.
                  type: string
                at:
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
                machine:
                  description: HistoryMachine describes a node that is launched or
                    retired.
                  properties:
                    createdAt:
                      format: date-time
                      type: string
                    instanceType:
                      type: string
                    zone:
                      type: string
                  type: object
                mode:
                  description: Mode is how much a retirement waits for.
                  type: string
                node:
                  type: string
                overrides:
                  description: Overrides names what would have kept the pod, but for
                    a deadline.
                  items:
                    type: string
                  type: array
                pod:
                  description: Pod is namespace/name, and Workload is namespace/kind/name.
                  type: string
                pool:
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
                replaces:
                  description: Replaces names the Tenure that a launch is for.
                  type: string
                size:
                  description: HistorySize is a pool's size and price, until its next.
                  properties:
                    bound:
                      type: string
                    listPriced:
                      description: ListPriced counts those that have EC2's list price,
                        since their provider gives none.
                      format: int32
                      type: integer
                    nodes:
                      format: int32
                      type: integer
                    price:
                      description: Price is for an hour. No choice of nodes could
                        run the same pods for less than Bound.
                      type: string
                    unpriced:
                      description: Unpriced counts the nodes that Price and Bound
                        leave out.
                      format: int32
                      type: integer
                  required:
                  - nodes
                  type: object
                successor:
                  description: Successor is the first pod that the workload made after
                    this one was moved.
                  properties:
                    createdAt:
                      format: date-time
                      type: string
                    name:
                      type: string
                  required:
                  - createdAt
                  - name
                  type: object
                tenure:
                  description: Tenure tells apart the nodes that have had one name.
                  type: string
                until:
                  description: Until is a retirement's deadline, or the end of a pause.
                  format: date-time
                  type: string
                what:
                  description: Happening is the Phase that a node entered, or one
                    of the constants below.
                  type: string
                why:
                  type: string
                workload:
                  type: string
              required:
              - at
              - what
              type: object
            type: array
          from:
            description: From is when the page was begun, and Until when it was last
              added to.
            format: date-time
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
          standing:
            description: Standing repeats the prices, pauses, faults and outages that
              held when the page was begun, so that it needs no older page.
            items:
              description: HistoryEntry is one thing that happened.
              properties:
                action:
                  description: Action is what is done to a node.
                  type: string
                askedBy:
                  description: AskedBy is the user who asked for a retirement or a
                    pause, and DecidedBy are the plugins behind any other retirement.
                  type: string
                at:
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
                machine:
                  description: HistoryMachine describes a node that is launched or
                    retired.
                  properties:
                    createdAt:
                      format: date-time
                      type: string
                    instanceType:
                      type: string
                    zone:
                      type: string
                  type: object
                mode:
                  description: Mode is how much a retirement waits for.
                  type: string
                node:
                  type: string
                overrides:
                  description: Overrides names what would have kept the pod, but for
                    a deadline.
                  items:
                    type: string
                  type: array
                pod:
                  description: Pod is namespace/name, and Workload is namespace/kind/name.
                  type: string
                pool:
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
                replaces:
                  description: Replaces names the Tenure that a launch is for.
                  type: string
                size:
                  description: HistorySize is a pool's size and price, until its next.
                  properties:
                    bound:
                      type: string
                    listPriced:
                      description: ListPriced counts those that have EC2's list price,
                        since their provider gives none.
                      format: int32
                      type: integer
                    nodes:
                      format: int32
                      type: integer
                    price:
                      description: Price is for an hour. No choice of nodes could
                        run the same pods for less than Bound.
                      type: string
                    unpriced:
                      description: Unpriced counts the nodes that Price and Bound
                        leave out.
                      format: int32
                      type: integer
                  required:
                  - nodes
                  type: object
                successor:
                  description: Successor is the first pod that the workload made after
                    this one was moved.
                  properties:
                    createdAt:
                      format: date-time
                      type: string
                    name:
                      type: string
                  required:
                  - createdAt
                  - name
                  type: object
                tenure:
                  description: Tenure tells apart the nodes that have had one name.
                  type: string
                until:
                  description: Until is a retirement's deadline, or the end of a pause.
                  format: date-time
                  type: string
                what:
                  description: Happening is the Phase that a node entered, or one
                    of the constants below.
                  type: string
                why:
                  type: string
                workload:
                  type: string
              required:
              - at
              - what
              type: object
            type: array
          until:
            format: date-time
            type: string
        required:
        - from
        - until
        type: object
    served: true
    storage: true
    subresources: {}
