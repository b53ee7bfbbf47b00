package controller

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/internal/test/golden"
)

const monitoring = "../../../deploy/monitoring/"

type alert struct {
	Alert, Expr, For string
	Labels           struct{ Severity string }
	Annotations      struct{ Summary, Description string }
}

func readAlerts(t *testing.T) []alert {
	text, err := os.ReadFile(monitoring + "alerts.yaml")
	require.NoError(t, err)
	var file struct{ Groups []struct{ Rules []alert } }
	require.NoError(t, yaml.Unmarshal(text, &file))
	require.Len(t, file.Groups, 1)
	return file.Groups[0].Rules
}

// query is some PromQL, and the text that is filled in from the labels of its result.
type query struct{ expr, caption string }

// readQueries returns those of the alerts and the dashboard, with Grafana's variables filled in for the pool p.
func readQueries(t *testing.T) []query {
	var queries []query
	for _, a := range readAlerts(t) {
		queries = append(queries, query{a.Expr, a.Annotations.Summary})
	}
	text, err := os.ReadFile(monitoring + "dashboard.json")
	require.NoError(t, err)
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	require.NoError(t, json.Unmarshal(text, &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	variables := strings.NewReplacer("$pool", "p", "$__rate_interval", "5m", "$__range", "1d", "$__interval", "5m")
	for _, panel := range dashboard.Panels {
		assert.Equal(t, panel.Type == "row", len(panel.Targets) == 0, panel.Title)
		for _, target := range panel.Targets {
			queries = append(queries, query{variables.Replace(target.Expr), target.LegendFormat})
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, query{expr: labelValues.ReplaceAllString(variable.Query, "group by ($2) ($1)")})
		}
	}
	return queries
}

var (
	labelValues = regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`)
	matcher     = regexp.MustCompile(`(\w+)(?:=~|!~|!=|=)"(.*?)"`)
	// name also matches strings and functions, so that nothing in those is taken for a name.
	name        = regexp.MustCompile(`".*?"|\b[A-Za-z_]\w*\(?`)
	placeholder = regexp.MustCompile(`\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`)
	keywords    = strings.Fields("sum max min group by on and or unless")
)

// exported lists, for the name of each series that a leader serves, its labels and each label=value.
func exported(t *testing.T) map[string][]string {
	l := newLeader()
	l.block(v1alpha1.Expired, time.Hour, decision.Blocker{Kind: decision.Budget})
	registry := prometheus.NewRegistry()
	registry.MustRegister(append(runtimeCollectors(), l.metrics)...)
	families, err := registry.Gather()
	require.NoError(t, err)
	series := map[string][]string{}
	for _, family := range families {
		labels := []string{"job", "instance"} // Prometheus adds them.
		for _, metric := range family.Metric {
			for _, label := range metric.Label {
				labels = append(labels, label.GetName(), label.GetName()+"="+label.GetValue())
			}
		}
		if family.Metric[0].Histogram == nil {
			series[family.GetName()] = labels
			continue
		}
		series[family.GetName()+"_sum"], series[family.GetName()+"_count"] = labels, labels
		series[family.GetName()+"_bucket"] = append(labels, "le")
	}
	return series
}

// unknown returns the metrics, labels and values of labels in a query that are not exported.
func unknown(q query, series map[string][]string) []string {
	var used, known []string
	for _, word := range name.FindAllString(q.expr, -1) {
		if labels, found := series[word]; found {
			known = append(known, labels...)
		} else if !strings.ContainsAny(word, `"(`) && !slices.Contains(keywords, word) {
			used = append(used, word)
		}
	}
	for _, found := range matcher.FindAllStringSubmatch(q.expr, -1) {
		for value := range strings.SplitSeq(found[2], "|") {
			used = append(used, found[1]+"="+value)
		}
	}
	used = slices.DeleteFunc(used, func(word string) bool { return slices.Contains(known, word) })
	for _, found := range placeholder.FindAllStringSubmatch(q.caption, -1) {
		if kept := regexp.MustCompile(`by \([^)]*\b` + found[1] + `\b`); !kept.MatchString(q.expr) {
			used = append(used, found[0])
		}
	}
	return used
}

func TestQueriesNameOnlyWhatIsExported(t *testing.T) {
	series := exported(t)
	for _, q := range readQueries(t) {
		assert.Empty(t, unknown(q, series), q.expr)
	}
	wrong := query{`sum by (cause) (rate(tenure_nodes{phase=~"Active|Gone"}[5m])) / tenure_node`, "{{phase}}"}
	assert.Equal(t, []string{"cause", "tenure_node", "phase=Gone", "{{phase}}"}, unknown(wrong, series))
}

func TestAlertsReferenceIsCurrent(t *testing.T) {
	const path, marker = "../../../docs/alerts.md", "`go test ./core/internal/controller -update`.\n"
	old, err := os.ReadFile(path)
	require.NoError(t, err)
	page, _, found := strings.Cut(string(old), marker)
	require.True(t, found)
	page += marker
	for _, a := range readAlerts(t) {
		require.NotEmpty(t, a.Annotations.Description, a.Alert)
		page += fmt.Sprintf("\n### %s\n\n**%s** Severity `%s`, after %s.\n\n%s\n",
			a.Alert, placeholder.ReplaceAllString(a.Annotations.Summary, "*$1*"), a.Labels.Severity, a.For, a.Annotations.Description)
	}
	golden.Check(t, path, page)
}
