apiVersion: v1
kind: NodeList
items:
- metadata: {name: managed-1, labels: {eks.amazonaws.com/nodegroup: Web_1, alpha.eksctl.io/nodegroup-name: web-1, node.kubernetes.io/instance-type: m5.large}}
- metadata: {name: eksctl-1, labels: {alpha.eksctl.io/nodegroup-name: web-1, node.kubernetes.io/instance-type: m5.large}}
- metadata: {name: own-1, labels: {example.com/group: "007"}}
  spec: {providerID: "aws:///us-east-1a/i-1"}
- metadata: {name: metal-1, labels: {example.com/group: held}}
  spec: {providerID: "metal://1"}
- metadata: {name: by-label-1, labels: {karpenter.sh/nodepool: by-label}}
- metadata: {name: faulty-1, labels: {karpenter.sh/nodepool: faulty}}
- metadata: {name: auto-1, labels: {karpenter.sh/nodepool: general-purpose, eks.amazonaws.com/compute-type: auto}}
- metadata: {name: fargate-1, labels: {eks.amazonaws.com/compute-type: fargate}}
- metadata: {name: hybrid-1, labels: {eks.amazonaws.com/compute-type: hybrid}}
- metadata: {name: control-plane-1, labels: {node-role.kubernetes.io/control-plane: "", example.com/group: held}}
- metadata: {name: etcd-1, labels: {node-role.kubernetes.io/etcd: "true", node-role.kubernetes.io/worker: "true", example.com/group: held}}
- metadata: {name: held-1, labels: {eks.amazonaws.com/nodegroup: split, zone: a}}
- metadata: {name: split-2, labels: {eks.amazonaws.com/nodegroup: split, zone: b}}
- metadata: {name: orphan-1, labels: {tenure.sh/pool: gone}}
- metadata: {name: stranger-1}
---
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata: {name: held}
spec: {provider: autoscaling, nodeSelector: {matchLabels: {zone: a}}}
---
apiVersion: karpenter.sh/v1
kind: NodePoolList
items:
- metadata: {name: idle}
  spec: {template: {spec: {expireAfter: 240h}}}
- metadata: {name: faulty}
  spec: {template: {spec: {expireAfter: soon}}}
- metadata: {name: general-purpose}
  spec: {template: {spec: {nodeClassRef: {group: eks.amazonaws.com, kind: NodeClass, name: default}}}}
