# The rules here let kubectl refuse at once; model/ holds them all, and the worker applies
# those. They need Kubernetes 1.30 or later. Two things shape them:
# - A rule that begins with `oldSelf.hasValue() ||` holds only at creation, so that it never blocks a write to an object
#   that was stored under another schema.
# - A rule against changes takes an empty field for an absent one, since Go clients turn one into the other.
# Optional values are compared inside a list of one, which gives the API server a bound for the cost.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobsets.jobset.x-k8s.io
  # Deleting the CRD deletes every JobSet, so no tool that once applied it may prune it.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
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
        - { name: Held, type: string, jsonPath: '.status.conditions[?(@.type=="Held")].status' }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A group of Jobs that start, restart and end as one. Run by temporal-jobset.dev/worker.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: oldSelf.hasValue() || self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')
              optionalOldSelf: true
              fieldPath: .metadata
              message: the name must be a DNS-1035 label of at most 63 characters
            - rule: |-
                oldSelf.hasValue() || !has(self.spec.replicatedJobs) || self.spec.replicatedJobs.all(r,
                  size(self.metadata.name) + size(r.name) + size(string(r.replicas > 0 ? r.replicas - 1 : 0)) + 2 <= 63)
              optionalOldSelf: true
              fieldPath: .spec.replicatedJobs
              message: a name is over the limit of 63 characters
              messageExpression: |-
                self.spec.replicatedJobs.map(r, '%s-%s-%d'.format([self.metadata.name, r.name, r.replicas > 0 ? r.replicas - 1 : 0]))
                  .map(n, size(n) > 63, 'the Job name "%s" has %d characters; the limit is 63'.format([n, size(n)]))[0]
            - rule: |-
                oldSelf.hasValue() || !has(self.spec.replicatedJobs) || self.spec.replicatedJobs.all(r,
                  r.template.spec.completionMode != 'Indexed' || r.template.spec.?completions.orValue(0) == 0 ||
                  size(self.metadata.name) + size(r.name) + size(string(r.replicas > 0 ? r.replicas - 1 : 0)) +
                  size(string(r.template.spec.completions - 1)) + 9 <= 63)
              optionalOldSelf: true
              fieldPath: .spec.replicatedJobs
              message: a name is over the limit of 63 characters
              messageExpression: |-
                self.spec.replicatedJobs
                  .map(r, r.template.spec.completionMode == 'Indexed' && r.template.spec.?completions.orValue(0) > 0,
                    '%s-%s-%d-%d-xxxxx'.format(
                      [self.metadata.name, r.name, r.replicas > 0 ? r.replicas - 1 : 0, r.template.spec.completions - 1]))
                  .map(n, size(n) > 63, 'the pod name "%s" has %d characters; the limit is 63'.format([n, size(n)]))[0]
            - rule: |-
                oldSelf.hasValue() || !has(self.spec.coordinator) ||
                size(self.metadata.name) + size(self.spec.coordinator.replicatedJob) + 4 +
                size(string(self.spec.coordinator.jobIndex)) + size(string(self.spec.coordinator.podIndex)) +
                size(self.spec.network.?subdomain.orValue('') == '' ? self.metadata.name : self.spec.network.subdomain) <= 63
              optionalOldSelf: true
              fieldPath: .spec.coordinator
              message: the label <jobset>-<role>-<jobIndex>-<podIndex>.<subdomain> is over the limit of 63 characters
            - rule: |-
                oldSelf.hasValue() || !has(self.spec.volumeClaimPolicies) || self.spec.volumeClaimPolicies.all(p,
                  !has(p.templates) || p.templates.all(t, size(t.metadata.name) + 1 + size(self.metadata.name) <= 63))
              optionalOldSelf: true
              fieldPath: .spec.volumeClaimPolicies
              message: a PVC name, <template>-<jobset>, is over the limit of 63 characters
            - rule: |-
                [self.spec.network.?subdomain] == [oldSelf.spec.network.?subdomain] ||
                [self, oldSelf].all(o, o.spec.network.?subdomain.orValue('') in ['', self.metadata.name])
              fieldPath: .spec.network.subdomain
              message: cannot change once the JobSet exists
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              description: The Jobs to run, and the policies that tie them together.
              type: object
              x-kubernetes-validations:
                - rule: |-
                    oldSelf.hasValue() || !has(self.replicatedJobs) || self.replicatedJobs.map(r, r.replicas).sum() <= 20000
                  optionalOldSelf: true
                  fieldPath: .replicatedJobs
                  message: makes more Jobs than the limit of 20000
                - rule: |-
                    oldSelf.hasValue() || !has(self.replicatedJobs) || self.startupPolicy.startupPolicyOrder != 'InOrder' ||
                    self.replicatedJobs.all(r, !has(r.dependsOn) || size(r.dependsOn) == 0)
                  optionalOldSelf: true
                  fieldPath: .startupPolicy
                  message: InOrder cannot be used together with dependsOn
                # Among more than 100 roles, looking up names could cost more than a request may. The worker checks those,
                # and any targets of a rule after its first eight.
                - rule: |-
                    oldSelf.hasValue() || !has(self.replicatedJobs) || size(self.replicatedJobs) > 100 ||
                    !has(self.successPolicy.targetReplicatedJobs) ||
                    sets.contains(self.replicatedJobs.map(r, r.name), self.successPolicy.targetReplicatedJobs)
                  optionalOldSelf: true
                  fieldPath: .successPolicy.targetReplicatedJobs
                  message: names a role that does not exist
                - rule: |-
                    oldSelf.hasValue() || !has(self.replicatedJobs) || size(self.replicatedJobs) > 100 ||
                    !has(self.failurePolicy) || !has(self.failurePolicy.rules) ||
                    [self.replicatedJobs.map(r, r.name)].all(names, self.failurePolicy.rules.all(f,
                      !has(f.targetReplicatedJobs) || [0, 1, 2, 3, 4, 5, 6, 7].all(i,
                        i >= size(f.targetReplicatedJobs) || f.targetReplicatedJobs[i] in names)))
                  optionalOldSelf: true
                  fieldPath: .failurePolicy.rules
                  message: targetReplicatedJobs names a role that does not exist
                - rule: |-
                    oldSelf.hasValue() || !has(self.replicatedJobs) || !has(self.failurePolicy) || !has(self.failurePolicy.rules) ||
                    self.replicatedJobs.all(r, r.replicas <= 1024) ||
                    !self.failurePolicy.rules.exists(f, f.action in ['RestartJob', 'RestartJobAndIgnoreMaxRestarts'])
                  optionalOldSelf: true
                  fieldPath: .failurePolicy.rules
                  message: RestartJob allows at most 1024 replicas in a role
                - rule: |-
                    oldSelf.hasValue() || self.?failurePolicy.restartStrategy.orValue('') != 'InPlaceRestart' ||
                    !has(self.replicatedJobs) || self.replicatedJobs.all(r,
                      r.template.spec.?backoffLimit.orValue(0) == 2147483647 &&
                      r.template.spec.?podReplacementPolicy.orValue('') == 'Failed' &&
                      r.template.spec.?completions.orValue(-1) == r.template.spec.?parallelism.orValue(-2))
                  optionalOldSelf: true
                  fieldPath: .replicatedJobs
                  message: >-
                    InPlaceRestart needs backoffLimit 2147483647, podReplacementPolicy Failed, and completions set and
                    equal to parallelism, in every role
                - rule: |-
                    oldSelf.hasValue() || !has(self.coordinator) || has(self.replicatedJobs) && self.replicatedJobs.exists(r,
                      r.name == self.coordinator.replicatedJob &&
                      r.template.spec.completionMode == 'Indexed' && has(r.template.spec.completions))
                  optionalOldSelf: true
                  fieldPath: .coordinator.replicatedJob
                  message: must name a role that is Indexed and sets completions
                - rule: |-
                    oldSelf.hasValue() || !has(self.coordinator) || !has(self.replicatedJobs) || self.replicatedJobs.all(r,
                      r.name != self.coordinator.replicatedJob || self.coordinator.jobIndex < r.replicas)
                  optionalOldSelf: true
                  fieldPath: .coordinator.jobIndex
                  message: is out of range of the role's replicas
                - rule: |-
                    oldSelf.hasValue() || !has(self.coordinator) || !has(self.replicatedJobs) || self.replicatedJobs.all(r,
                      r.name != self.coordinator.replicatedJob || !has(r.template.spec.completions) ||
                      self.coordinator.podIndex < r.template.spec.completions)
                  optionalOldSelf: true
                  fieldPath: .coordinator.podIndex
                  message: is out of range of the role's completions
                - rule: |-
                    (has(self.replicatedJobs) ? self.replicatedJobs.map(r, r.name) : []) ==
                    (has(oldSelf.replicatedJobs) ? oldSelf.replicatedJobs.map(r, r.name) : [])
                  fieldPath: .replicatedJobs
                  message: roles cannot be added, removed, renamed or reordered once the JobSet exists
                - rule: |-
                    [self.?managedBy] == [oldSelf.?managedBy]
                  fieldPath: .managedBy
                  message: cannot change once the JobSet exists
                - rule: |-
                    [self.?coordinator] == [oldSelf.?coordinator]
                  fieldPath: .coordinator
                  message: cannot change once the JobSet exists
                - rule: self.startupPolicy == oldSelf.startupPolicy
                  fieldPath: .startupPolicy
                  message: cannot change once the JobSet exists
                - rule: self.network.enableDNSHostnames == oldSelf.network.enableDNSHostnames
                  fieldPath: .network.enableDNSHostnames
                  message: cannot change once the JobSet exists
                - rule: self.network.publishNotReadyAddresses == oldSelf.network.publishNotReadyAddresses
                  fieldPath: .network.publishNotReadyAddresses
                  message: cannot change once the JobSet exists
                - rule: self.successPolicy.operator == oldSelf.successPolicy.operator
                  fieldPath: .successPolicy.operator
                  message: cannot change once the JobSet exists
                - rule: |-
                    [self.successPolicy.?targetReplicatedJobs.orValue([])] ==
                    [oldSelf.successPolicy.?targetReplicatedJobs.orValue([])]
                  fieldPath: .successPolicy.targetReplicatedJobs
                  message: cannot change once the JobSet exists
                - rule: has(self.failurePolicy) == has(oldSelf.failurePolicy)
                  fieldPath: .failurePolicy
                  message: cannot change once the JobSet exists
                - rule: |-
                    (has(self.volumeClaimPolicies) ? size(self.volumeClaimPolicies) : 0) ==
                    (has(oldSelf.volumeClaimPolicies) ? size(oldSelf.volumeClaimPolicies) : 0)
                  fieldPath: .volumeClaimPolicies
                  message: cannot change once the JobSet exists
              properties:
                replicatedJobs:
                  description: The roles. Each makes Jobs named <jobset>-<role>-<index> from one template.
                  type: array
                  maxItems: 1000
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  x-kubernetes-validations:
                    - rule: |-
                        oldSelf.hasValue() || size(self) > 100 || [self.map(r, r.name)].all(names,
                          self.all(r, !has(r.dependsOn) || r.dependsOn.all(d, d.name in names)))
                      optionalOldSelf: true
                      message: dependsOn names a role that does not exist
                    - rule: |-
                        oldSelf.hasValue() || size(self) > 100 || [self.map(r, r.name)].all(names,
                          self.all(r, !has(r.dependsOn) || [names.indexOf(r.name)].all(own, r.dependsOn.all(d, names.indexOf(d.name) < own))))
                      optionalOldSelf: true
                      message: a role can depend only on earlier ones
                  items:
                    type: object
                    required: [name, template]
                    x-kubernetes-validations:
                      - rule: |-
                          oldSelf.hasValue() || self.replicas * self.template.spec.?parallelism.orValue(1) <= 2147483647
                        optionalOldSelf: true
                        fieldPath: .replicas
                        message: replicas times parallelism is over the limit of 2147483647
                      # A Go client leaves out a zero, which then defaults to 1. The worker keeps to the zero, but Kueue
                      # would count on a Job.
                      - rule: |-
                          self.replicas == oldSelf.replicas || oldSelf.replicas == 0 && self.replicas == 1 &&
                          !('kueue.x-k8s.io/podset' in self.template.spec.template.?metadata.labels.orValue({}))
                        fieldPath: .replicas
                        message: cannot change once the JobSet exists
                      - rule: self.groupName == oldSelf.groupName
                        fieldPath: .groupName
                        message: cannot change once the JobSet exists
                      - rule: |-
                          [self.?dependsOn.orValue([])] == [oldSelf.?dependsOn.orValue([])]
                        fieldPath: .dependsOn
                        message: cannot change once the JobSet exists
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
                            x-kubernetes-validations:
                              - rule: |-
                                  oldSelf.hasValue() || self.completionMode != 'Indexed' || !has(self.parallelism) || has(self.completions)
                                optionalOldSelf: true
                                fieldPath: .completions
                                message: >-
                                  is required beside parallelism, since completionMode is Indexed (the default in a JobSet)
                              - rule: self.completionMode == oldSelf.completionMode
                                fieldPath: .completionMode
                                message: cannot change once the JobSet exists
                              - rule: |-
                                  self.?parallelism.orValue(-1) == oldSelf.?parallelism.orValue(-1) &&
                                  self.?completions.orValue(-1) == oldSelf.?completions.orValue(-1) ||
                                  self.completionMode == 'Indexed' && self.?parallelism.orValue(-1) == self.?completions.orValue(-2) &&
                                  self.?parallelism.orValue(0) >= 1 && self.parallelism <= 100000
                                fieldPath: .parallelism
                                message: >-
                                  parallelism and completions can change only together, to one value from 1 to 100000,
                                  and on an Indexed role
                            properties:
                              parallelism: { type: integer, format: int32, minimum: 0 }
                              completions: { type: integer, format: int32, minimum: 0 }
                              completionMode: { type: string, default: Indexed, enum: [Indexed, NonIndexed] }
                              backoffLimit: { type: integer, format: int32 }
                              podReplacementPolicy: { type: string }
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
                                      restartPolicy: { type: string, default: OnFailure, enum: [OnFailure, Never, ''] }
                                      nodeSelector: { type: object, additionalProperties: { type: string } }
                                      # Generated by `npm run generate` from here: the defaults and list keys of a pod.
                                      containers:
                                        type: array
                                        x-kubernetes-list-type: map
                                        x-kubernetes-list-map-keys:
                                          - name
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          required:
                                            - name
                                          properties:
                                            env:
                                              type: array
                                              x-kubernetes-list-type: map
                                              x-kubernetes-list-map-keys:
                                                - name
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                required:
                                                  - name
                                                properties:
                                                  name:
                                                    type: string
                                                  valueFrom:
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    properties:
                                                      configMapKeyRef:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                        properties:
                                                          name:
                                                            type: string
                                                            default: ''
                                                      fileKeyRef:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                        properties:
                                                          optional:
                                                            type: boolean
                                                            default: false
                                                      secretKeyRef:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                        properties:
                                                          name:
                                                            type: string
                                                            default: ''
                                            envFrom:
                                              type: array
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                properties:
                                                  configMapRef:
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    properties:
                                                      name:
                                                        type: string
                                                        default: ''
                                                  secretRef:
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    properties:
                                                      name:
                                                        type: string
                                                        default: ''
                                            livenessProbe:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                grpc:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    service:
                                                      type: string
                                                      default: ''
                                            name:
                                              type: string
                                            ports:
                                              type: array
                                              x-kubernetes-list-type: map
                                              x-kubernetes-list-map-keys:
                                                - containerPort
                                                - protocol
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                required:
                                                  - containerPort
                                                properties:
                                                  containerPort:
                                                    type: integer
                                                  protocol:
                                                    type: string
                                                    default: TCP
                                            readinessProbe:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                grpc:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    service:
                                                      type: string
                                                      default: ''
                                            resources:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                claims:
                                                  type: array
                                                  x-kubernetes-list-type: map
                                                  x-kubernetes-list-map-keys:
                                                    - name
                                                  items:
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    required:
                                                      - name
                                                    properties:
                                                      name:
                                                        type: string
                                            startupProbe:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                grpc:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    service:
                                                      type: string
                                                      default: ''
                                            volumeDevices:
                                              type: array
                                              x-kubernetes-list-type: map
                                              x-kubernetes-list-map-keys:
                                                - devicePath
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                required:
                                                  - devicePath
                                                properties:
                                                  devicePath:
                                                    type: string
                                            volumeMounts:
                                              type: array
                                              x-kubernetes-list-type: map
                                              x-kubernetes-list-map-keys:
                                                - mountPath
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                required:
                                                  - mountPath
                                                properties:
                                                  mountPath:
                                                    type: string
                                        minItems: 1
                                      ephemeralContainers:
                                        type: array
                                        x-kubernetes-list-type: map
                                        x-kubernetes-list-map-keys:
                                          - name
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          required:
                                            - name
                                          properties:
                                            env:
                                              type: array
                                              x-kubernetes-list-type: map
                                              x-kubernetes-list-map-keys:
                                                - name
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                required:
                                                  - name
                                                properties:
                                                  name:
                                                    type: string
                                                  valueFrom:
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    properties:
                                                      configMapKeyRef:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                        properties:
                                                          name:
                                                            type: string
                                                            default: ''
                                                      fileKeyRef:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                        properties:
                                                          optional:
                                                            type: boolean
                                                            default: false
                                                      secretKeyRef:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                        properties:
                                                          name:
                                                            type: string
                                                            default: ''
                                            envFrom:
                                              type: array
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                properties:
                                                  configMapRef:
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    properties:
                                                      name:
                                                        type: string
                                                        default: ''
                                                  secretRef:
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    properties:
                                                      name:
                                                        type: string
                                                        default: ''
                                            livenessProbe:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                grpc:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    service:
                                                      type: string
                                                      default: ''
                                            name:
                                              type: string
                                            ports:
                                              type: array
                                              x-kubernetes-list-type: map
                                              x-kubernetes-list-map-keys:
                                                - containerPort
                                                - protocol
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                required:
                                                  - containerPort
                                                properties:
                                                  containerPort:
                                                    type: integer
                                                  protocol:
                                                    type: string
                                                    default: TCP
                                            readinessProbe:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                grpc:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    service:
                                                      type: string
                                                      default: ''
                                            resources:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                claims:
                                                  type: array
                                                  x-kubernetes-list-type: map
                                                  x-kubernetes-list-map-keys:
                                                    - name
                                                  items:
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    required:
                                                      - name
                                                    properties:
                                                      name:
                                                        type: string
                                            startupProbe:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                grpc:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    service:
                                                      type: string
                                                      default: ''
                                            volumeDevices:
                                              type: array
                                              x-kubernetes-list-type: map
                                              x-kubernetes-list-map-keys:
                                                - devicePath
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                required:
                                                  - devicePath
                                                properties:
                                                  devicePath:
                                                    type: string
                                            volumeMounts:
                                              type: array
                                              x-kubernetes-list-type: map
                                              x-kubernetes-list-map-keys:
                                                - mountPath
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                required:
                                                  - mountPath
                                                properties:
                                                  mountPath:
                                                    type: string
                                      hostAliases:
                                        type: array
                                        x-kubernetes-list-type: map
                                        x-kubernetes-list-map-keys:
                                          - ip
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          required:
                                            - ip
                                          properties:
                                            ip:
                                              type: string
                                      imagePullSecrets:
                                        type: array
                                        x-kubernetes-list-type: map
                                        x-kubernetes-list-map-keys:
                                          - name
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            name:
                                              type: string
                                              default: ''
                                      initContainers:
                                        type: array
                                        x-kubernetes-list-type: map
                                        x-kubernetes-list-map-keys:
                                          - name
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          required:
                                            - name
                                          properties:
                                            env:
                                              type: array
                                              x-kubernetes-list-type: map
                                              x-kubernetes-list-map-keys:
                                                - name
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                required:
                                                  - name
                                                properties:
                                                  name:
                                                    type: string
                                                  valueFrom:
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    properties:
                                                      configMapKeyRef:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                        properties:
                                                          name:
                                                            type: string
                                                            default: ''
                                                      fileKeyRef:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                        properties:
                                                          optional:
                                                            type: boolean
                                                            default: false
                                                      secretKeyRef:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                        properties:
                                                          name:
                                                            type: string
                                                            default: ''
                                            envFrom:
                                              type: array
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                properties:
                                                  configMapRef:
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    properties:
                                                      name:
                                                        type: string
                                                        default: ''
                                                  secretRef:
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    properties:
                                                      name:
                                                        type: string
                                                        default: ''
                                            livenessProbe:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                grpc:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    service:
                                                      type: string
                                                      default: ''
                                            name:
                                              type: string
                                            ports:
                                              type: array
                                              x-kubernetes-list-type: map
                                              x-kubernetes-list-map-keys:
                                                - containerPort
                                                - protocol
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                required:
                                                  - containerPort
                                                properties:
                                                  containerPort:
                                                    type: integer
                                                  protocol:
                                                    type: string
                                                    default: TCP
                                            readinessProbe:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                grpc:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    service:
                                                      type: string
                                                      default: ''
                                            resources:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                claims:
                                                  type: array
                                                  x-kubernetes-list-type: map
                                                  x-kubernetes-list-map-keys:
                                                    - name
                                                  items:
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    required:
                                                      - name
                                                    properties:
                                                      name:
                                                        type: string
                                            startupProbe:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                grpc:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    service:
                                                      type: string
                                                      default: ''
                                            volumeDevices:
                                              type: array
                                              x-kubernetes-list-type: map
                                              x-kubernetes-list-map-keys:
                                                - devicePath
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                required:
                                                  - devicePath
                                                properties:
                                                  devicePath:
                                                    type: string
                                            volumeMounts:
                                              type: array
                                              x-kubernetes-list-type: map
                                              x-kubernetes-list-map-keys:
                                                - mountPath
                                              items:
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                                required:
                                                  - mountPath
                                                properties:
                                                  mountPath:
                                                    type: string
                                      resourceClaims:
                                        type: array
                                        x-kubernetes-list-type: map
                                        x-kubernetes-list-map-keys:
                                          - name
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          required:
                                            - name
                                          properties:
                                            name:
                                              type: string
                                      resources:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          claims:
                                            type: array
                                            x-kubernetes-list-type: map
                                            x-kubernetes-list-map-keys:
                                              - name
                                            items:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              required:
                                                - name
                                              properties:
                                                name:
                                                  type: string
                                      schedulingGates:
                                        type: array
                                        x-kubernetes-list-type: map
                                        x-kubernetes-list-map-keys:
                                          - name
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          required:
                                            - name
                                          properties:
                                            name:
                                              type: string
                                      topologySpreadConstraints:
                                        type: array
                                        x-kubernetes-list-type: map
                                        x-kubernetes-list-map-keys:
                                          - topologyKey
                                          - whenUnsatisfiable
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          required:
                                            - topologyKey
                                            - whenUnsatisfiable
                                          properties:
                                            topologyKey:
                                              type: string
                                            whenUnsatisfiable:
                                              type: string
                                      volumes:
                                        type: array
                                        x-kubernetes-list-type: map
                                        x-kubernetes-list-map-keys:
                                          - name
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          required:
                                            - name
                                          properties:
                                            azureDisk:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                cachingMode:
                                                  type: string
                                                  default: ReadWrite
                                                fsType:
                                                  type: string
                                                  default: ext4
                                                kind:
                                                  type: string
                                                  default: Shared
                                                readOnly:
                                                  type: boolean
                                                  default: false
                                            cephfs:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                secretRef:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    name:
                                                      type: string
                                                      default: ''
                                            cinder:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                secretRef:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    name:
                                                      type: string
                                                      default: ''
                                            configMap:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                name:
                                                  type: string
                                                  default: ''
                                            csi:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                nodePublishSecretRef:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    name:
                                                      type: string
                                                      default: ''
                                            flexVolume:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                secretRef:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    name:
                                                      type: string
                                                      default: ''
                                            iscsi:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                iscsiInterface:
                                                  type: string
                                                  default: default
                                                secretRef:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    name:
                                                      type: string
                                                      default: ''
                                            name:
                                              type: string
                                            projected:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                sources:
                                                  type: array
                                                  items:
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    properties:
                                                      configMap:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                        properties:
                                                          name:
                                                            type: string
                                                            default: ''
                                                      secret:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                        properties:
                                                          name:
                                                            type: string
                                                            default: ''
                                            rbd:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                keyring:
                                                  type: string
                                                  default: /etc/ceph/keyring
                                                pool:
                                                  type: string
                                                  default: rbd
                                                secretRef:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    name:
                                                      type: string
                                                      default: ''
                                                user:
                                                  type: string
                                                  default: admin
                                            scaleIO:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                fsType:
                                                  type: string
                                                  default: xfs
                                                secretRef:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    name:
                                                      type: string
                                                      default: ''
                                                storageMode:
                                                  type: string
                                                  default: ThinProvisioned
                                            storageos:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                secretRef:
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    name:
                                                      type: string
                                                      default: ''
                                      # Generated up to here.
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
                  x-kubernetes-validations:
                    - rule: |-
                        oldSelf.hasValue() || !has(self.rules) || self.rules.all(a, !has(a.name) || a.name == '' ||
                          self.rules.exists_one(b, has(b.name) && b.name == a.name))
                      optionalOldSelf: true
                      fieldPath: .rules
                      message: two rules have the same name
                    - rule: |-
                        self.restartStrategy.startsWith('Blocking') ==
                        oldSelf.restartStrategy.startsWith('Blocking')
                      fieldPath: .restartStrategy
                      message: cannot change once the JobSet exists
                    - rule: |-
                        (has(self.rules) ? self.rules.map(f, [[f.action], f.?onJobFailureReasons.orValue([]),
                          f.?onJobFailureMessagePatterns.orValue([]), f.?targetReplicatedJobs.orValue([])]) : []) ==
                        (has(oldSelf.rules) ? oldSelf.rules.map(f, [[f.action], f.?onJobFailureReasons.orValue([]),
                          f.?onJobFailureMessagePatterns.orValue([]), f.?targetReplicatedJobs.orValue([])]) : [])
                      fieldPath: .rules
                      message: cannot change once the JobSet exists
                  properties:
                    maxRestarts:
                      description: The budget that RestartJobSet and RestartJob share. Unset, it is 0, or 10 if unattended.
                      type: integer
                      format: int32
                      minimum: 0
                    restartStrategy:
                      description: >-
                        Recreate replaces each Job as soon as it is gone. BlockingRecreate, also spelled
                        BlockingRestart, creates none until all old Jobs and pods are gone. InPlaceRestart keeps the
                        pods, in which an agent restarts the processes.
                      type: string
                      default: BlockingRecreate
                      enum: [Recreate, BlockingRecreate, BlockingRestart, InPlaceRestart]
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
                                - StartupTimeout
                                - Disrupted
                                - NoProgress
                                - NodeLost
                                - NodeWarning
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
                activeDeadlineSeconds:
                  description: Fails the JobSet this long after its start, its last whole restart or its last resume.
                  type: integer
                  format: int32
                  minimum: 1
                scheduling:
                  description: Not supported.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                    - rule: oldSelf.hasValue()
                      optionalOldSelf: true
                      message: is not supported; for gang scheduling, put the JobSet in a queue of Kueue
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
                                namespace:
                                  type: string
                                  x-kubernetes-validations:
                                    - rule: self == ''
                                      message: "must not be set: a claim is in the JobSet's namespace"
                                labels: { type: object, additionalProperties: { type: string } }
                                annotations: { type: object, additionalProperties: { type: string } }
                            spec: { type: object, x-kubernetes-preserve-unknown-fields: true }
                            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
                      # No default here: inside an atomic list it would make a server-side apply conflict.
                      retentionPolicy:
                        description: Whether the claims stay (Retain, if left out) or go when the JobSet is deleted.
                        type: object
                        properties:
                          whenDeleted: { type: string, enum: [Delete, Retain] }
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
                executionAttempts:
                  description: 0 when the JobSet first runs, and one more with each whole restart and each resume.
                  type: integer
                  format: int32
                startTime:
                  description: When that execution began. Absent while the JobSet is suspended or held.
                  type: string
                  format: date-time
                currentInPlaceRestartAttempt:
                  description: Under InPlaceRestart, the attempt that all pods have reached, and so may run.
                  type: integer
                  format: int32
                previousInPlaceRestartAttempt:
                  description: Under InPlaceRestart, pods at this attempt or an earlier one must restart.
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
