// Package deploy holds the manifests that put Tenure in a cluster.
package deploy

import "embed"

// CRDs holds the CustomResourceDefinitions of both kinds, one file each, in the folder crds.
//
//go:embed crds/*.yaml
var CRDs embed.FS
