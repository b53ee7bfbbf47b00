package awsapi

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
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
					_, _, err := inventory.ToTerminate(t.Context(), test.nodes[0])
					require.Equal(t, test.gone, err == nil, "%v", err)
				}
				_, err := inventory.Report(t.Context(), test.nodes, test.shown)
				require.NoError(t, err)
				time.Sleep(ConsistencyDelay)
				entries, err := inventory.Report(t.Context(), test.nodes, test.shown)
				require.NoError(t, err)
				assert.Equal(t, test.gone, slices.ContainsFunc(entries, func(entry Entry) bool { return entry.State == providers.Gone }))
			})
		})
	}
}

// patchyEC2 lists nothing. Asked by ID, it shows what runs, and fails for a zone that is down.
type patchyEC2 struct {
	running, zoneDown []string
	calls             int
}

func (e *patchyEC2) Do(request *http.Request) (*http.Response, error) {
	e.calls++
	body, _ := io.ReadAll(request.Body)
	form, _ := url.ParseQuery(string(body))
	reply := func(status int, format, detail string) (*http.Response, error) {
		return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(fmt.Sprintf(format, detail)))}, nil
	}
	const refusal = "<Response><Errors><Error><Code>%s</Code></Error></Errors></Response>"
	var items string
	for i := 1; form.Has(fmt.Sprint("InstanceId.", i)); i++ {
		switch id := form.Get(fmt.Sprint("InstanceId.", i)); {
		case slices.Contains(e.zoneDown, id):
			return reply(http.StatusServiceUnavailable, refusal, "Unavailable")
		case !slices.Contains(e.running, id):
			return reply(http.StatusBadRequest, refusal, "InvalidInstanceID.NotFound")
		default:
			items += "<item><instanceId>" + id + "</instanceId><instanceState><name>running</name></instanceState></item>"
		}
	}
	return reply(http.StatusOK,
		"<DescribeInstancesResponse><reservationSet><item><instancesSet>%s</instancesSet></item></reservationSet></DescribeInstancesResponse>", items)
}

func (e *patchyEC2) inventory() *Inventory {
	inventory := NewInventory(NewSession("demo", &aws.Config{
		Region: "us-east-1", Credentials: aws.AnonymousCredentials{}, BaseEndpoint: aws.String("http://127.0.0.1:1"), HTTPClient: e,
	}, nil))
	inventory.sawCluster.Store(true)
	return inventory
}

func joinedNode(id string) providers.Node {
	return providers.Node{Name: id, ProviderID: ProviderID("us-east-1a", id), Labels: map[string]string{"kubernetes.io/os": "linux"}}
}

func TestOnlyAnIDThatEC2DeniesIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inventory := (&patchyEC2{running: []string{"i-2", "i-3"}, zoneDown: []string{"i-4"}}).inventory()
		forgotten, cutOff := joinedNode("i-1"), joinedNode("i-4")
		states := func(nodes ...providers.Node) (states []providers.State) {
			entries, err := inventory.Report(t.Context(), nodes, nil)
			require.NoError(t, err)
			for _, entry := range entries {
				states = append(states, entry.State)
			}
			return states
		}
		end := func(node providers.Node) error {
			_, _, err := inventory.ToTerminate(t.Context(), node)
			return err
		}
		nodes := []providers.Node{forgotten, joinedNode("i-2"), joinedNode("i-3")}
		assert.Equal(t, []providers.State{providers.Running, providers.Running}, states(nodes...))
		assert.Empty(t, states(cutOff))
		assert.ErrorIs(t, end(forgotten), ErrNotShown)

		time.Sleep(ConsistencyDelay)
		assert.Equal(t, []providers.State{providers.Gone, providers.Running, providers.Running}, states(nodes...))
		assert.Empty(t, states(cutOff))
		assert.NoError(t, end(forgotten))
		assert.ErrorContains(t, end(cutOff), "Unavailable")
	})
}

func TestALookUpOfManyUnknownIDsIsBoundedAndSettlesSome(t *testing.T) {
	var ids []string
	for i := range 1000 {
		ids = append(ids, fmt.Sprint("i-", i))
	}
	ec2 := &patchyEC2{}
	seen, err := ec2.inventory().session.lookUp(t.Context(), idsByZone{"": ids})
	require.NoError(t, err)
	assert.Equal(t, 2*len(ids)/maxFilterValues+maxNamedCalls, ec2.calls)
	assert.NotEmpty(t, seen.unknown)
}

func TestNothingIsTakenForGoneInAZoneThatIsShiftedAwayFrom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session := NewSession("demo", &aws.Config{
			Region: "us-east-1", Credentials: aws.AnonymousCredentials{}, BaseEndpoint: aws.String("http://127.0.0.1:1"), HTTPClient: emptyAccount{},
		}, nil)
		session.shifts.current.value = []providers.ZonalShift{{Zone: "us-east-1a"}}
		inventory := NewInventory(session)
		inventory.sawCluster.Store(true)
		nodes := []providers.Node{{Name: "a", ProviderID: "aws:///us-east-1a/i-a"}, {Name: "b", ProviderID: "aws:///us-east-1b/i-b"}}
		_, err := inventory.Report(t.Context(), nodes, nil)
		require.NoError(t, err)
		time.Sleep(ConsistencyDelay)
		entries, err := inventory.Report(t.Context(), nodes, nil)
		require.NoError(t, err)
		assert.Equal(t, []Entry{{Instance: providers.Instance{ID: nodes[1].ProviderID, State: providers.Gone}}}, entries)
	})
}
