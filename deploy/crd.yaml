apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobsets.jobset.x-k8s.io
spec:
  group: jobset.x-k8s.io
  scope: Namespaced
  names: { kind: JobSet, listKind: JobSetList, plural: jobsets, singular: jobset }
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: TerminalState, type: string, jsonPath: .status.terminalState }
        - { name: Restarts, type: string, jsonPath: .status.restarts }
        - { name: Completed, type: string, jsonPath: '.status.conditions[?(@.type=="Completed")].status' }
        - { name: Suspended, type: string, jsonPath: .spec.suspend }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A group of Jobs that start, restart and end as one. Run by temporal-jobset.dev/worker.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              description: The Jobs to run, and the policies that tie them together.
              type: object
              properties:
                replicatedJobs:
                  description: The roles. Each makes Jobs named <jobset>-<role>-<index> from one template.
                  type: array
                  maxItems: 1000
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, template]
                    properties:
                      name:
                        description: The role's name, which is part of the name of each of its Jobs.
                        type: string
                        maxLength: 63
                        pattern: ^[-a-z0-9]+$
                      groupName:
                        description: Roles with the same group name share one run of job-group-index labels.
                        type: string
                        default: default
                        maxLength: 63
                        pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                      replicas:
                        description: How many Jobs the role has.
                        type: integer
                        format: int32
                        default: 1
                        minimum: 0
                        maximum: 20000
                      dependsOn:
                        description: Earlier roles that must be Ready or Complete before this role's Jobs are created.
                        type: array
                        maxItems: 5
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys: [name]
                        items:
                          type: object
                          required: [name, status]
                          properties:
                            name: { type: string, maxLength: 63 }
                            status: { type: string, enum: [Ready, Complete] }
                      template:
                        description: A Job template. Fields not listed here go to the Job as they are.
                        type: object
                        required: [spec]
                        properties:
                          metadata:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              labels: { type: object, additionalProperties: { type: string } }
                              annotations: { type: object, additionalProperties: { type: string } }
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            required: [template]
                            properties:
                              parallelism: { type: integer, format: int32, minimum: 0 }
                              completions: { type: integer, format: int32, minimum: 0 }
                              completionMode: { type: string, default: Indexed, enum: [Indexed, NonIndexed] }
                              template:
                                type: object
                                required: [spec]
                                properties:
                                  metadata:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      labels: { type: object, additionalProperties: { type: string } }
                                      annotations: { type: object, additionalProperties: { type: string } }
                                  spec:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    required: [containers]
                                    properties:
                                      restartPolicy: { type: string, default: OnFailure, enum: [OnFailure, Never] }
                                      nodeSelector: { type: object, additionalProperties: { type: string } }
                                      containers:
                                        type: array
                                        minItems: 1
                                        items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                network:
                  description: How pods find each other.
                  type: object
                  default: {}
                  properties:
                    enableDNSHostnames:
                      description: Makes a headless Service, so that pods are at <job>-<pod index>.<subdomain>.
                      type: boolean
                      default: true
                    subdomain:
                      description: The name of that Service. The JobSet's own name if left out.
                      type: string
                      maxLength: 63
                      pattern: ^([a-z]([-a-z0-9]*[a-z0-9])?)?$
                    publishNotReadyAddresses:
                      description: Whether a pod's name resolves before the pod is ready.
                      type: boolean
                      default: true
                successPolicy:
                  description: Which Jobs must succeed for the JobSet to complete.
                  type: object
                  default: {}
                  properties:
                    operator: { type: string, default: All, enum: [All, Any] }
                    targetReplicatedJobs:
                      description: The roles whose Jobs count. Empty means all.
                      type: array
                      maxItems: 1000
                      items: { type: string, maxLength: 63 }
                failurePolicy:
                  description: What a failed Job leads to. Without a policy it fails the JobSet.
                  type: object
                  properties:
                    maxRestarts:
                      description: The budget that RestartJobSet and RestartJob share.
                      type: integer
                      format: int32
                      default: 0
                      minimum: 0
                    restartStrategy:
                      description: >-
                        Recreate replaces each Job as soon as it is gone. BlockingRecreate, also spelled
                        BlockingRestart, creates none until all old Jobs and pods are gone.
                      type: string
                      default: Recreate
                      enum: [Recreate, BlockingRecreate, BlockingRestart, InPlaceRestart]
                      x-kubernetes-validations:
                        - rule: self != 'InPlaceRestart'
                          message: InPlaceRestart is not supported; use Recreate or BlockingRecreate
                    rules:
                      description: The first rule that matches a failed Job decides. With no match the JobSet restarts.
                      type: array
                      maxItems: 100
                      items:
                        type: object
                        required: [action]
                        properties:
                          name:
                            description: Shown in conditions and Events. failurePolicyRule<index> if left out.
                            type: string
                            maxLength: 128
                            pattern: ^([A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?)?$
                          action:
                            type: string
                            enum:
                              - FailJobSet
                              - RestartJobSet
                              - RestartJobSetAndIgnoreMaxRestarts
                              - RestartJob
                              - RestartJobAndIgnoreMaxRestarts
                          onJobFailureReasons:
                            description: Reasons of the Job's failure. Empty matches all.
                            type: array
                            items:
                              type: string
                              enum:
                                - BackoffLimitExceeded
                                - DeadlineExceeded
                                - FailedIndexes
                                - MaxFailedIndexesExceeded
                                - PodFailurePolicy
                          onJobFailureMessagePatterns:
                            description: Unanchored RE2 patterns for the message of the Job's failure. Empty matches all.
                            type: array
                            items: { type: string }
                          targetReplicatedJobs:
                            description: The roles that the rule is for. Empty matches all.
                            type: array
                            maxItems: 1000
                            items: { type: string, maxLength: 63 }
                startupPolicy:
                  description: With InOrder, each role starts once the one before it is ready.
                  type: object
                  default: {}
                  properties:
                    startupPolicyOrder: { type: string, default: AnyOrder, enum: [AnyOrder, InOrder] }
                coordinator:
                  description: The pod whose address every Job and pod gets as jobset.sigs.k8s.io/coordinator.
                  type: object
                  required: [replicatedJob]
                  properties:
                    replicatedJob: { type: string, maxLength: 63 }
                    jobIndex: { type: integer, default: 0, minimum: 0 }
                    podIndex: { type: integer, default: 0, minimum: 0 }
                suspend:
                  description: While true, no pod of the JobSet runs.
                  type: boolean
                managedBy:
                  description: The controller that runs this JobSet, as a domain-prefixed path.
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[-A-Za-z0-9/._~%!$&'()*+,;=:]+$
                ttlSecondsAfterFinished:
                  description: Deletes the JobSet this long after it has ended.
                  type: integer
                  format: int32
                  minimum: 0
                volumeClaimPolicies:
                  description: PersistentVolumeClaims to create, each named <template>-<jobset>.
                  type: array
                  maxItems: 50
                  items:
                    type: object
                    properties:
                      templates:
                        description: A Job gets a claim as a volume if one of its containers mounts the template's name.
                        type: array
                        maxItems: 50
                        items:
                          type: object
                          required: [metadata]
                          properties:
                            apiVersion: { type: string }
                            kind: { type: string }
                            metadata:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              required: [name]
                              properties:
                                name: { type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$' }
                                namespace: { type: string }
                                labels: { type: object, additionalProperties: { type: string } }
                                annotations: { type: object, additionalProperties: { type: string } }
                            spec: { type: object, x-kubernetes-preserve-unknown-fields: true }
                            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
                      retentionPolicy:
                        description: Whether the claims go or stay when the JobSet is deleted.
                        type: object
                        default: {}
                        properties:
                          whenDeleted: { type: string, default: Delete, enum: [Delete, Retain] }
            status:
              description: What has become of the JobSet.
              type: object
              properties:
                restarts:
                  description: How often the whole JobSet has restarted.
                  type: integer
                  format: int32
                restartsCountTowardsMax:
                  description: How many of those restarts count against maxRestarts.
                  type: integer
                  format: int32
                terminalState:
                  description: Completed or Failed, once the JobSet has ended.
                  type: string
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: { type: string }
                      status: { type: string, enum: ['True', 'False', Unknown] }
                      reason: { type: string }
                      message: { type: string, maxLength: 32768 }
                      lastTransitionTime: { type: string, format: date-time }
                      observedGeneration: { type: integer, format: int64 }
                replicatedJobsStatus:
                  description: For each role, how many Jobs of the current attempt are in each state.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, ready, active, suspended, succeeded, failed]
                    properties:
                      name: { type: string }
                      ready: { type: integer, format: int32 }
                      active: { type: integer, format: int32 }
                      suspended: { type: integer, format: int32 }
                      succeeded: { type: integer, format: int32 }
                      failed: { type: integer, format: int32 }
                      jobRestarts:
                        description: By index, how often a Job was restarted alone.
                        type: array
                        items: { type: integer, format: int32 }
                      jobRestartsCountTowardsMax:
                        description: By index, how many of those restarts count against maxRestarts.
                        type: array
                        items: { type: integer, format: int32 }
