# A Role cannot say "its own pod", so this does. It holds for the account jobset-agent, and for any other that has the
# Role of agent.yaml and may not delete pods. `jobset install` applies it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: temporal-jobset-agent
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [UPDATE], scope: '*' }
  matchConditions:
    - name: agent
      expression: |-
        request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':jobset-agent' ||
        request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':') &&
        authorizer.group('jobset.x-k8s.io').resource('jobsets').namespace(request.namespace).check('agent').allowed() &&
        !authorizer.group('').resource('pods').namespace(request.namespace).check('delete').allowed()
  variables:
    - name: ours
      expression: "['jobset.sigs.k8s.io/in-place-restart-attempt', 'temporal-jobset.dev/exit']"
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: |-
        request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'].orValue([]) == [oldObject.metadata.uid]
      message: an agent may change only its own pod
      reason: Forbidden
    - expression: |-
        object.spec == oldObject.spec &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        [variables.before, variables.after].all(each, each.all(key,
          key in variables.ours || variables.before[?key] == variables.after[?key]))
      message: an agent may change only its own annotations
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: temporal-jobset-agent
spec:
  policyName: temporal-jobset-agent
  validationActions: [Deny]
