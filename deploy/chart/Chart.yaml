apiVersion: v2
name: tenure
description: Repairs, expires and consolidates Kubernetes nodes, by policies in Rego or WASM
type: application
version: 0.1.0
# The default tag of the image, which `make image` starts with a v.
appVersion: v0.1.0
# The CRDs have selectable fields.
kubeVersion: ">=1.31.0-0"
keywords: [nodes, repair, expiry, consolidation, autoscaling]
