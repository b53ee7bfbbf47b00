package reads

import (
	"encoding/pem"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/sdk"
)

func grantOf(read plugins.Read) *Grant {
	read.Name = "r"
	return Of(plugins.Info{Name: "p", Reads: []plugins.Read{read}})[0]
}

func gpu(namespace, name, rest string) Object {
	return Object{"example.com/v1", "GPU", namespace, name, fmt.Appendf(nil, `{"metadata": {"namespace": %q, "name": %q, %s}`, namespace, name, rest)}
}

func TestAnObjectIsCutDownToWhatIsGranted(t *testing.T) {
	written := Written{Objects: []Object{gpu("ops", "a", `"resourceVersion": "7", "managedFields": [{}],
		"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "all of it"}},
		"spec": {"node": "n1", "serial": 9007199254740993}, "status": {"checks": [{"type": "ECC", "at": 5}]}`)}}
	for want, fields := range map[string][]string{
		`{"metadata":{"name":"a","namespace":"ops"},"spec":{"serial":9007199254740993}}`:   {"spec.serial", "absent"},
		`{"metadata":{"name":"a","namespace":"ops"},"status":{"checks":[{"type":"ECC"}]}}`: {"status.checks.type"},
		`{"metadata":{"annotations":{},"name":"a","namespace":"ops"}}`:                     {"metadata"},
		`{"apiVersion":"example.com/v1","kind":"GPU","metadata":{"annotations":{},"name":"a","namespace":"ops"},` +
			`"spec":{"node":"n1","serial":9007199254740993},"status":{"checks":[{"at":5,"type":"ECC"}]}}`: nil,
	} {
		objects := &plugins.Objects{APIVersion: "example.com/v1", Kind: "GPU", Fields: fields}
		items, err := written.items(grantOf(plugins.Read{Objects: objects, Join: &plugins.Join{Field: "spec.node"}}))
		require.NoError(t, err)
		assert.Equal(t, want, string(items[0].JSON))
		assert.Equal(t, "n1", items[0].Group, "the join needs no grant of its field")
	}
}

func TestFilesGiveOnlyWhatIsSelectedAndMustSayIfThereIsNothing(t *testing.T) {
	g := grantOf(plugins.Read{Objects: &plugins.Objects{APIVersion: "example.com/v1", Kind: "GPU", Namespace: "ops", Selector: "tier=gold"}})
	const gold, plain = `"labels": {"tier": "gold"}}`, `"labels": {}}`
	items, err := Written{Objects: []Object{
		gpu("ops", "in", gold), gpu("shop", "elsewhere", gold), gpu("ops", "relabelled", gold), gpu("ops", "relabelled", plain),
		gpu("ops", "deleted", gold), {"example.com/v1", "GPU", "ops", "deleted", nil},
	}}.items(g)
	require.NoError(t, err)
	require.Len(t, items, 1)
	assert.Equal(t, "ops/in", items[0].Key)

	_, err = Written{Statements: []Statement{{Name: "r", Plugin: "another"}}}.items(g)
	assert.ErrorContains(t, err, "the files have no GPU")
	_, err = Written{Statements: []Statement{{Name: "r"}}}.items(g)
	assert.NoError(t, err)
}

func TestAResultThatSaysNothingIsAFailure(t *testing.T) {
	g := grantOf(plugins.Read{Query: &plugins.Query{}, Join: &plugins.Join{Label: "node"}})
	_, err := g.Items(nil)
	assert.ErrorContains(t, err, "no series")
	_, err = g.Items([]sdk.Sample{{Value: math.NaN()}})
	assert.ErrorContains(t, err, "NaN")
	items, err := g.Items([]sdk.Sample{{}, {Labels: map[string]string{"node": "n1"}, Value: 2}})
	require.NoError(t, err)
	require.Len(t, items, 1, "that of `or vector(0)` joins no node")
	assert.Equal(t, "n1", items[0].Group)
}

func TestSeriesThatNameNoNodeAreAFailure(t *testing.T) {
	g, c := grantOf(plugins.Read{Query: &plugins.Query{}, Join: &plugins.Join{Label: "instance"}}), view.New()
	c.SetNode(&view.Node{Name: "n1"}, time.Time{})
	c.SetNode(&view.Node{Name: "n2"}, time.Time{})
	given := func(instance string) error {
		Written{Statements: []Statement{{Name: "r", Samples: []sdk.Sample{{Labels: map[string]string{"instance": instance}}}}}}.Show(c, g)
		_, err := Given(c, []*Grant{g}, c.Node("n1"))
		return err
	}
	assert.ErrorContains(t, given("10.0.0.1:9100"), "matches no node")
	assert.NoError(t, given("n2"))
}

// The end-to-end tests ask a real Prometheus. These are the answers of what stands in front of one.
func TestAQueryThroughAProxy(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const data = `"status": "success", "data": {"resultType": "scalar", "result": [1, "3"]}`
		switch query := r.FormValue("query"); {
		case r.Header.Get("Authorization") != "Bearer sesame":
			w.WriteHeader(http.StatusUnauthorized)
		case query == "moved":
			http.Redirect(w, r, "/?query=whole", http.StatusFound)
		case query == "partial":
			_, _ = fmt.Fprintf(w, `{%s, "warnings": ["a store is down"]}`, data)
		default:
			_, _ = fmt.Fprintf(w, `{%s}`, data)
		}
	}))
	defer server.Close()
	ca, token := filepath.Join(t.TempDir(), "ca"), filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(token, []byte("sesame\n"), 0o600))

	items, err := grantOf(plugins.Read{Query: &plugins.Query{URL: server.URL, PromQL: "whole", CAFile: ca, BearerTokenFile: token}}).Ask(t.Context())
	require.NoError(t, err)
	assert.JSONEq(t, `{"labels": {}, "value": 3}`, string(items[0].JSON))
	for want, query := range map[string]plugins.Query{
		"a store is down": {PromQL: "partial", CAFile: ca, BearerTokenFile: token},
		"302":             {PromQL: "moved", CAFile: ca, BearerTokenFile: token},
		"401":             {CAFile: ca},
	} {
		query.URL = server.URL
		_, err := grantOf(plugins.Read{Query: &query}).Ask(t.Context())
		assert.ErrorContains(t, err, want)
	}
}
