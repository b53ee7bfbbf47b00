package userdata

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/internal/ec2config"
)

const (
	nodeConfigType = "application/node.eks.aws"
	nodeConfigKind = "NodeConfig"
)

type nodeConfig struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Cluster struct {
			Name                 string `json:"name"`
			APIServerEndpoint    string `json:"apiServerEndpoint"`
			CertificateAuthority string `json:"certificateAuthority"`
			CIDR                 string `json:"cidr"`
		} `json:"cluster"`
		Instance struct {
			LocalStorage struct {
				Strategy string `json:"strategy"`
			} `json:"localStorage"`
		} `json:"instance,omitzero"`
		Kubelet struct {
			Config struct {
				ec2config.Kubelet
				MaxPods            int32          `json:"maxPods"`
				RegisterWithTaints []corev1.Taint `json:"registerWithTaints,omitempty"`
			} `json:"config"`
			Flags []string `json:"flags,omitempty"`
		} `json:"kubelet"`
	} `json:"spec"`
}

type part struct {
	header textproto.MIMEHeader
	body   string
}

func typed(contentType, body string) part {
	return part{header: textproto.MIMEHeader{"Content-Type": {contentType}}, body: body}
}

// al2023 puts Tenure's NodeConfig last, because nodeadm lets later ones win.
func al2023(pool ec2config.Config, node Node) (string, error) {
	parts, err := split(pool.UserData)
	if err != nil {
		return "", err
	}
	config := nodeConfig{APIVersion: "node.eks.aws/v1alpha1", Kind: nodeConfigKind}
	cluster, kubelet := &config.Spec.Cluster, &config.Spec.Kubelet
	cluster.Name, cluster.APIServerEndpoint = node.Cluster.Name, node.Cluster.Endpoint
	cluster.CertificateAuthority, cluster.CIDR = node.Cluster.CertificateAuthority, node.Cluster.ServiceCIDR
	kubelet.Config.MaxPods, kubelet.Config.RegisterWithTaints = node.MaxPods, node.Taints
	kubelet.Config.Kubelet = pool.Kubelet
	config.Spec.Instance.LocalStorage.Strategy = pool.InstanceStorePolicy
	if len(node.Labels) > 0 {
		kubelet.Flags = []string{"--node-labels=" + labels.Set(node.Labels).String()}
	}
	body, err := yaml.Marshal(config)
	if err != nil {
		return "", err
	}

	var text strings.Builder
	writer := multipart.NewWriter(&text)
	// A text cannot hold its own hash, so no part can end the document early.
	if err := writer.SetBoundary(fmt.Sprintf("%.16x", sha256.Sum256([]byte(pool.UserData+string(body))))); err != nil {
		return "", err
	}
	fmt.Fprintf(&text, "MIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=%q\r\n\r\n", writer.Boundary())
	for _, part := range append(parts, typed(nodeConfigType, string(body))) {
		content, err := writer.CreatePart(part.header)
		if err != nil {
			return "", err
		}
		if _, err := io.WriteString(content, part.body); err != nil {
			return "", err
		}
	}
	if err := writer.Close(); err != nil {
		return "", err
	}
	return text.String(), nil
}

func split(extra string) ([]part, error) {
	extra = strings.TrimLeft(extra, " \t\n")
	switch lower := strings.ToLower(extra); {
	case extra == "":
		return nil, nil
	case strings.HasPrefix(extra, "#!"):
		return []part{typed(`text/x-shellscript; charset="utf-8"`, extra)}, nil
	case strings.HasPrefix(extra, "#cloud-config"):
		return []part{typed(`text/cloud-config; charset="utf-8"`, extra)}, nil
	case strings.HasPrefix(lower, "mime-version:"), strings.HasPrefix(lower, "content-type:"):
		parts, err := splitMIME(extra)
		if err != nil {
			return nil, fmt.Errorf("is not a whole MIME document (%w): check its boundary lines", err)
		}
		return parts, nil
	}
	var object struct {
		Kind string `json:"kind"`
	}
	if yaml.Unmarshal([]byte(extra), &object) == nil && object.Kind == nodeConfigKind {
		return []part{typed(nodeConfigType, extra)}, nil
	}
	return nil, errors.New("is nothing that AL2023 would run: give a script that starts with #!, a #cloud-config, a NodeConfig or a MIME document")
}

func splitMIME(text string) ([]part, error) {
	message, err := mail.ReadMessage(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil {
		return nil, err
	}
	reader := multipart.NewReader(message.Body, params["boundary"])
	var parts []part
	for {
		next, err := reader.NextRawPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF means that the last boundary is missing.
			return parts, nil
		}
		if err != nil {
			return nil, err
		}
		body, err := io.ReadAll(next)
		if err != nil {
			return nil, err
		}
		next.Header.Set("Content-Type", cmp.Or(next.Header.Get("Content-Type"), "text/plain"))
		parts = append(parts, part{header: next.Header, body: string(body)})
	}
}
