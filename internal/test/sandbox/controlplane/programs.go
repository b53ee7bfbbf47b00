package controlplane

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/internal/process"
)

func (c *ControlPlane) startEtcd(ctx context.Context) error {
	peerAddress, err := process.FreeAddress()
	if err != nil {
		return err
	}
	clients, peers := "http://"+c.etcdAddress, "http://"+peerAddress
	child, err := c.start(etcd,
		"--data-dir="+c.path("etcd"),
		"--listen-client-urls="+clients, "--advertise-client-urls="+clients,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers,
		"--unsafe-no-fsync",
	)
	if err != nil {
		return err
	}
	return child.Await(ctx, answers(http.DefaultClient, clients+"/health"))
}

// StartAPIServer starts the API server again after KillAPIServer, and returns once it is ready.
func (c *ControlPlane) StartAPIServer(ctx context.Context) error {
	host, port, err := net.SplitHostPort(c.apiAddress)
	if err != nil {
		return err
	}
	flags := []string{
		"--etcd-servers=http://" + c.etcdAddress,
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		// The default one refuses a loopback address.
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=" + c.path(certificateFile), "--tls-private-key-file=" + c.path(servingKeyFile),
		"--token-auth-file=" + c.path(tokenFile), "--authorization-mode=RBAC",
		"--service-account-issuer=" + c.Admin.Config.Host,
		"--service-account-key-file=" + c.path(signingKeyFile), "--service-account-signing-key-file=" + c.path(signingKeyFile),
		"--service-cluster-ip-range=10.96.0.0/16",
		"--allow-privileged",
	}
	if c.options.Audit {
		flags = append(flags, "--audit-policy-file="+c.path(auditPolicyFile), "--audit-log-path="+c.AuditLog)
	}
	for _, api := range c.options.AlphaAPIs {
		flags = append(flags, "--runtime-config="+api+"=true")
	}
	if c.options.NoControllerManager || len(c.options.Controllers) > 0 {
		flags = append(flags, "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection")
	}
	child, err := c.start(apiServer, append(flags, c.gateFlags()...)...)
	if err != nil {
		return err
	}
	return c.await(ctx, child, "/readyz")
}

func (c *ControlPlane) gateFlags() (flags []string) {
	for _, gate := range c.options.FeatureGates {
		flags = append(flags, "--feature-gates="+gate+"=true")
	}
	return flags
}

// clientFlags suit both clients of the API server: no listener, no election, no low rate limit.
func (c *ControlPlane) clientFlags() []string {
	return append(c.gateFlags(),
		"--kubeconfig="+c.Admin.Kubeconfig,
		"--bind-address=127.0.0.1", "--secure-port=0", "--leader-elect=false",
		"--kube-api-qps=500", "--kube-api-burst=1000",
	)
}

// With a configuration file, the scheduler ignores the flags for its client.
const schedulerConfig = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 500, burst: 1000}
%s`

func (c *ControlPlane) startScheduler(context.Context) error {
	config := c.path("scheduler.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, schedulerConfig, c.Admin.Kubeconfig, c.options.SchedulerSettings), 0o600); err != nil {
		return err
	}
	_, err := c.start(scheduler, append(c.clientFlags(), "--config="+config)...)
	return err
}

func (c *ControlPlane) startControllerManager(ctx context.Context) error {
	if c.options.NoControllerManager {
		return nil
	}
	flags := append(c.clientFlags(),
		"--service-account-private-key-file="+c.path(signingKeyFile),
		"--root-ca-file="+c.path(certificateFile),
		"--flex-volume-plugin-dir="+c.path("flex"),
	)
	if grace := c.options.NodeMonitorGracePeriod; grace > 0 {
		flags = append(flags, "--node-monitor-grace-period="+grace.String(), "--node-monitor-period="+(grace/10).String())
	}
	if only := c.options.Controllers; len(only) > 0 {
		_, err := c.start(controllerManager, append(flags, "--controllers="+strings.Join(only, ","))...)
		return err
	}
	child, err := c.start(controllerManager, flags...)
	if err != nil {
		return err
	}
	// No pod is admitted until this exists.
	return c.await(ctx, child, "/api/v1/namespaces/default/serviceaccounts/default")
}

func (c *ControlPlane) await(ctx context.Context, child *process.Process, path string) error {
	client, err := rest.HTTPClientFor(c.Admin.Config)
	if err != nil {
		return err
	}
	return child.Await(ctx, answers(client, c.Admin.Config.Host+path))
}

func answers(client *http.Client, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answers %s", url, response.Status)
		}
		return nil
	}
}
