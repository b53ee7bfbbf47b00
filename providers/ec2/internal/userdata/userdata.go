// Package userdata writes what makes an instance join an EKS cluster.
package userdata

import (
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenure-project/tenure/internal/ec2config"
)

// maxSize is EC2's limit, before base64.
const maxSize = 16 << 10

// Cluster is what a node needs to know of the cluster.
type Cluster struct {
	Name     string
	Endpoint string
	// CertificateAuthority is in base64, as EKS gives it.
	CertificateAuthority string
	ServiceCIDR          string
}

// IsIPv6 reports whether the cluster's pods and services have IPv6 addresses.
func (c Cluster) IsIPv6() bool { return strings.Contains(c.ServiceCIDR, ":") }

// dnsAddress is where EKS puts the cluster's DNS service: the tenth address of the service range.
func (c Cluster) dnsAddress() (string, bool) {
	services, err := netip.ParsePrefix(c.ServiceCIDR)
	address := services.Masked().Addr()
	for range 10 {
		address = address.Next()
	}
	return address.String(), err == nil
}

// Node is what a node registers with.
type Node struct {
	Cluster Cluster
	Labels  map[string]string
	Taints  []corev1.Taint
	MaxPods int32
}

// Render gives the node's user data. The pool's own cannot undo the rest.
// The same input always gives the same bytes.
func Render(config ec2config.Config, node Node) (string, error) {
	labels := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
		// Labels go into a kubelet flag, where a comma or a space would start something else.
		if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(node.Labels[key])...); len(faults) > 0 {
			return "", fmt.Errorf("label %q=%q: %s", key, node.Labels[key], faults[0])
		}
		if kubeletMaySet(key) {
			labels[key] = node.Labels[key]
		}
	}
	node.Labels = labels

	render := al2023
	if family, _ := config.Image.Release(); family == ec2config.Bottlerocket {
		render = bottlerocket
	}
	// A byte-order mark or a carriage return in a script's first line keeps it from running.
	config.UserData = strings.ReplaceAll(strings.TrimPrefix(config.UserData, "\ufeff"), "\r\n", "\n")
	text, err := render(config, node)
	if err != nil {
		return "", fmt.Errorf("%s.userData %w", ec2config.Path, err)
	}
	if len(text) > maxSize {
		text = compressed(text)
	}
	if len(text) > maxSize {
		return "", fmt.Errorf("the user data comes to %d bytes, and EC2 takes %d: shorten %s.userData, or the pool's labels and taints", len(text), maxSize, ec2config.Path)
	}
	return text, nil
}

// compressed is in gzip, which both families read.
func compressed(text string) string {
	var out strings.Builder
	writer := gzip.NewWriter(&out)
	_, _ = io.WriteString(writer, text) // A Builder takes any write.
	_ = writer.Close()
	return out.String()
}

// kubeletMaySet leaves out the labels in Kubernetes' own namespaces, with most
// of which a kubelet refuses to start.
func kubeletMaySet(label string) bool {
	namespace, _, found := strings.Cut(label, "/")
	within := func(domain string) bool { return strings.HasSuffix("."+namespace, "."+domain) }
	reserved := found && (within("kubernetes.io") || within("k8s.io"))
	return !reserved || within("node.kubernetes.io") || within("kubelet.kubernetes.io")
}
