package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/tenure-project/tenure/internal/process"
)

// The service account that the shipped roles are bound to.
const (
	TenureNamespace = "tenure-system"
	tenureUser      = "system:serviceaccount:" + TenureNamespace + ":tenure"
)

const (
	certificateFile = "serving.crt"
	servingKeyFile  = "serving.key"
	signingKeyFile  = "service-accounts.key"
	tokenFile       = "tokens.csv"
	auditPolicyFile = "audit-policy.yaml"

	auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
- {level: Request, users: ["` + tenureUser + `"], verbs: [delete]}
- {level: Metadata, users: ["` + tenureUser + `"]}
`
)

// prepare picks the addresses, and writes the keys and files that the programs start from.
func (c *ControlPlane) prepare(context.Context) (err error) {
	if c.etcdAddress, err = process.FreeAddress(); err != nil {
		return err
	}
	if c.apiAddress, err = process.FreeAddress(); err != nil {
		return err
	}
	certificate, servingKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	if c.Admin, err = c.newUser("kubeconfig", "default", certificate); err != nil {
		return err
	}
	if c.Tenure, err = c.newUser("tenure.kubeconfig", TenureNamespace, certificate); err != nil {
		return err
	}
	c.AuditLog = c.path("audit.log")
	tokens := fmt.Appendf(nil, "%s,admin,admin,system:masters\n%s,%s,tenure,\"system:serviceaccounts,system:serviceaccounts:%s\"\n",
		c.Admin.Config.BearerToken, c.Tenure.Config.BearerToken, tenureUser, TenureNamespace)

	write := func(name string, data []byte) error { return os.WriteFile(c.path(name), data, 0o600) }
	return errors.Join(
		write(certificateFile, certificate),
		write(servingKeyFile, servingKey),
		write(signingKeyFile, signingKey),
		write(tokenFile, tokens),
		write(auditPolicyFile, []byte(auditPolicy)),
	)
}

func (c *ControlPlane) newUser(file, namespace string, authority []byte) (User, error) {
	const name = "tenure-sandbox"
	user := User{
		Kubeconfig: c.path(file),
		Config: &rest.Config{
			Host:            "https://" + c.apiAddress,
			BearerToken:     rand.Text(),
			TLSClientConfig: rest.TLSClientConfig{CAData: authority},
			QPS:             -1,
		},
	}
	return user, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: user.Config.Host, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: user.Config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, user.Kubeconfig)
}
