# The rights that `ctask run --on k8s:NAMESPACE` needs in that namespace, and no others.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ctask
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, delete]
  # The cluster deletes a Secret with the Job that owns it.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  # A task goes in and comes out this way.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  # Only an event tells of a quota.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
