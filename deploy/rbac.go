package deploy

import _ "embed"

// RBAC is the least that the controller needs, as YAML: the ClusterRole
// "tenure", and the Role "tenure-leader-election" for the lease's namespace.
//
//go:embed rbac.yaml
var RBAC []byte
