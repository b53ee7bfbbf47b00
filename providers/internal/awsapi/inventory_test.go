package awsapi

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/providers"
)

// emptyAccount is an EC2 that shows no instance that it is asked for.
type emptyAccount struct{}

func (emptyAccount) Do(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("<DescribeInstancesResponse/>"))}, nil
}

func TestNodeIsNotGoneToCredentialsForAnotherAccount(t *testing.T) {
	node := providers.Node{Name: "a", ProviderID: "aws:///us-east-1a/i-a", Labels: map[string]string{"kubernetes.io/os": "linux"}}
	unjoined := providers.Node{ProviderID: node.ProviderID}
	tagged := Instance{types.Instance{InstanceId: aws.String("i-b"), Tags: []types.Tag{{Key: aws.String("kubernetes.io/cluster/demo"), Value: aws.String(Owned)}}}}
	for name, test := range map[string]struct {
		nodes       []providers.Node
		shown       []Instance
		ended, gone bool
	}{
		"it has a cluster of the same name": {nodes: []providers.Node{node}, shown: []Instance{tagged}},
		"a launch went there":               {nodes: []providers.Node{node, {ProviderID: "aws:///us-east-1a/i-b"}}, shown: []Instance{tagged}},
		"the node was to be terminated":     {nodes: []providers.Node{node}, ended: true},
		"there is no Node to lose":          {nodes: []providers.Node{unjoined}, ended: true, gone: true},
		"another Node proves the account":   {nodes: []providers.Node{node, {Name: "b", ProviderID: "aws:///us-east-1a/i-b"}}, shown: []Instance{tagged}, gone: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				inventory := NewInventory(NewSession("demo", &aws.Config{
					Region: "us-east-1", Credentials: aws.AnonymousCredentials{}, BaseEndpoint: aws.String("http://127.0.0.1:1"), HTTPClient: emptyAccount{},
				}, nil))
				if test.ended {
					_, _, err := inventory.ToEnd(t.Context(), test.nodes[0])
					require.NoError(t, err)
				}
				_, err := inventory.Take(t.Context(), test.nodes, test.shown)
				require.NoError(t, err)
				time.Sleep(Settle)
				entries, err := inventory.Take(t.Context(), test.nodes, test.shown)
				require.NoError(t, err)
				assert.Equal(t, test.gone, slices.ContainsFunc(entries, func(entry Entry) bool { return entry.State == providers.Gone }))
			})
		})
	}
}
