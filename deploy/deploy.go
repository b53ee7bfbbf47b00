// Package deploy holds the manifests that put Tenure in a cluster.
package deploy

import "embed"

// CRDs holds the CustomResourceDefinitions of both kinds, one file each, in the folder crds.
//
//go:embed crds/*.yaml
var CRDs embed.FS

// RBAC is the least that the controller needs, as YAML: the ClusterRole
// "tenure", and the Role "tenure-leader-election" for the lease's namespace.
// With them is the admission policy that lets the service account
// tenure-system/tenure change nothing in a Deployment but one annotation.
// Only gates with a CronJob need the Role "tenure-gate-jobs".
//
//go:embed rbac.yaml
var RBAC []byte
