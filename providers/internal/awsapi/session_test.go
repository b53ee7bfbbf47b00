package awsapi

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheSDKRetriesNothingPastTheFence(t *testing.T) {
	keys := credentials.NewStaticCredentialsProvider("test", "test", "")
	for name, configure := range map[string]func(t *testing.T, url string) *aws.Config{
		"the default chain": func(t *testing.T, url string) *aws.Config {
			none := filepath.Join(t.TempDir(), "none")
			for key, value := range map[string]string{
				"AWS_ENDPOINT_URL": url, "AWS_ENDPOINT_URL_EC2": url, "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true",
				"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_PROFILE": "",
				"AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none,
				// In this mode the SDK replaces the dialer of any client that it can.
				"AWS_DEFAULTS_MODE": "standard",
			} {
				t.Setenv(key, value)
			}
			return nil
		},
		"a configuration with no client": func(_ *testing.T, url string) *aws.Config {
			return &aws.Config{Region: "us-east-1", Credentials: keys, BaseEndpoint: &url}
		},
		"a client of the caller's": func(_ *testing.T, url string) *aws.Config {
			return &aws.Config{Region: "us-east-1", Credentials: keys, BaseEndpoint: &url, HTTPClient: &http.Client{}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			var arrived atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				arrived.Add(1)
				w.WriteHeader(http.StatusServiceUnavailable)
			}))
			defer server.Close()
			session := NewSession("demo", configure(t, server.URL), nil)
			session.Fence = func() error {
				if arrived.Load() > 0 {
					return errors.New("the lease is lost")
				}
				return nil
			}
			clients, err := session.Clients(t.Context())
			require.NoError(t, err)

			_, err = clients.EC2.TerminateInstances(t.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{"i-1"}},
				func(o *ec2.Options) { o.Retryer = retry.AddWithMaxBackoffDelay(o.Retryer, time.Millisecond) })
			require.ErrorContains(t, err, "the lease is lost")
			assert.EqualValues(t, 1, arrived.Load())
		})
	}
}
