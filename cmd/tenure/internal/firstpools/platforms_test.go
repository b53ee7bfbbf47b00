package firstpools

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func nodeWith(name, labels, annotations, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s, kubernetes.io/os: linux, %s}, annotations: {%s}}, spec: {%s}}\n",
		name, labels, annotations, spec)
}

func TestGroupsOfEachPlatform(t *testing.T) {
	const (
		aws, worker, master = "providerID: 'aws:///a/i-1'", "node-role.kubernetes.io/worker: ''", "node-role.kubernetes.io/master: ''"
		zone, size          = ", topology.kubernetes.io/zone: ", "node.kubernetes.io/instance-type: "
	)
	machine := func(name string) string { return "machine.openshift.io/machine: openshift-machine-api/" + name }
	owned := func(kind, name string) string {
		return fmt.Sprintf("cluster.x-k8s.io/owner-kind: %s, cluster.x-k8s.io/owner-name: %s", kind, name)
	}
	for name, test := range map[string]struct {
		dump string
		// pools has each pool's name, provider and selector.
		pools []string
		says  string
	}{
		"AKS": {
			nodeWith("a", "kubernetes.azure.com/agentpool: system, agentpool: system", "", "") + nodeWith("aci", "type: virtual-kubelet", "", ""),
			[]string{"system sim kubernetes.azure.com/agentpool=system"}, "no provider for AKS, so it cannot replace, remove or launch the nodes of system",
		},
		"GKE":  {nodeWith("a", "cloud.google.com/gke-nodepool: web", "", ""), []string{"web sim cloud.google.com/gke-nodepool=web"}, "no provider for GKE"},
		"DOKS": {nodeWith("a", "doks.digitalocean.com/node-pool: web", "", ""), []string{"web sim doks.digitalocean.com/node-pool=web"}, "no provider for DOKS"},
		"OKE": {
			nodeWith("a", "name: web", "oci.oraclecloud.com/node-pool-id: ocid1.nodepool.1", "") + nodeWith("b", "name: db", "oci.oraclecloud.com/node-pool-id: ocid1.nodepool.2", ""),
			[]string{"db sim name=db", "web sim name=web"}, "no provider for OKE",
		},
		"kOps on AWS": {
			nodeWith("a", "kops.k8s.io/instancegroup: nodes", "", aws) + nodeWith("b", "kops.k8s.io/instancegroup: masters, kubernetes.io/role: master", "", aws),
			[]string{"nodes autoscaling kops.k8s.io/instancegroup=nodes"}, "left out b: Tenure never touches control-plane",
		},
		"kOps elsewhere": {
			nodeWith("a", "kops.k8s.io/instancegroup: nodes", "", "providerID: 'gce://p/z/a'"),
			[]string{"nodes sim kops.k8s.io/instancegroup=nodes"}, "no provider for Google Cloud",
		},
		"OpenShift with a MachineSet for each zone": {
			nodeWith("a", worker+zone+"z1", machine("demo-worker-z1-x7k2p"), aws) + nodeWith("b", worker+zone+"z2", machine("demo-worker-z2-b4n9q"), aws) +
				nodeWith("m", master+", "+worker+zone+"z1", machine("demo-master-0"), aws),
			[]string{"demo-worker-z1 sim !node-role.kubernetes.io/master,topology.kubernetes.io/zone=z1", "demo-worker-z2 sim topology.kubernetes.io/zone=z2"}, "no provider for OpenShift",
		},
		"OpenShift with infra nodes": {
			nodeWith("a", worker, machine("demo-worker-x7k2p"), aws) + nodeWith("b", worker+", node-role.kubernetes.io/infra: ''", machine("demo-infra-b4n9q"), aws),
			[]string{"demo-infra sim node-role.kubernetes.io/infra=", "demo-worker sim !node-role.kubernetes.io/infra,node-role.kubernetes.io/worker="}, "no provider for OpenShift",
		},
		"Cluster API in a rollout": {
			nodeWith("a", size+"small", owned("MachineSet", "md-0-aaaaa"), aws) + nodeWith("b", size+"small", owned("MachineSet", "md-0-bbbbb"), aws) +
				nodeWith("c", size+"large", owned("MachineSet", "md-1-ccccc"), aws) + nodeWith("m", size+"large", owned("KubeadmControlPlane", "cp"), aws),
			[]string{"md-1 sim kubernetes.io/hostname notin (m),node.kubernetes.io/instance-type=large", "md-0 sim node.kubernetes.io/instance-type=small"}, "left out m: they run the control plane",
		},
		"a label of the user's own": {
			nodeWith("a", "example.com/node-pool: web, example.com/group: a, "+size+"small", "", ""),
			[]string{"web sim example.com/node-pool=web"}, "init has used --group-label example.com/node-pool",
		},
		"kubeadm, with a control plane that only a taint or a pod shows": {
			nodeWith("a", "", "", "") + nodeWith("m1", "", "", "taints: [{key: node-role.kubernetes.io/master, effect: NoSchedule}]") + nodeWith("m2", "", "", "") +
				"---\n{apiVersion: v1, kind: Pod, metadata: {name: etcd-m2, namespace: kube-system}, spec: {nodeName: m2}}\n",
			[]string{"linux sim kubernetes.io/hostname notin (m1),kubernetes.io/hostname notin (m2),kubernetes.io/os=linux"}, "no provider for these machines",
		},
		"unlabelled instances on AWS": {
			nodeWith("a", size+"m5.large", "", aws),
			[]string{"m5.large autoscaling node.kubernetes.io/instance-type=m5.large"}, "does not consolidate: no label says that these nodes are in an Auto Scaling group",
		},
		"a stray beside a node group": {
			nodeWith("a", "eks.amazonaws.com/nodegroup: web", "", aws) + nodeWith("b", "nodegroup: bastion", "", aws),
			[]string{"web autoscaling eks.amazonaws.com/nodegroup=web"}, "such as --group-label nodegroup",
		},
	} {
		result, err := write(t, "-", test.dump)
		require.NoError(t, err, name)
		var pools []string
		for _, pool := range read(t, result) {
			selector, err := metav1.LabelSelectorAsSelector(pool.Spec.NodeSelector)
			require.NoError(t, err, name)
			pools = append(pools, fmt.Sprint(pool.Name, " ", pool.Spec.Provider, " ", selector))
		}
		assert.Equal(t, test.pools, pools, name)
		assert.Contains(t, strings.Join(append(result.Notes, result.Warnings...), "\n"), test.says, name)
	}
}
