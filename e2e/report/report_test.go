//go:build e2e

package report

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

func TestReportInABrowser(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, *rod.Browser){
		"demo": figuresMatchTheJSON, "compared": settingsStandSideBySide, "hostile": namesStayText, "large": aLargeFleetIsPagedAndFiltered,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}
}

func assertShows(t *testing.T, p *tab, result core.Simulation) {
	s, retired := result.Summary, 0
	for _, nodes := range s.Retired {
		retired += nodes
	}
	figures := p.texts(".figures b")
	require.Len(t, figures, 9)
	assert.Equal(t, strings.Fields(fmt.Sprintf("$%.2f $%.2f %d %d %d %d", s.PriceAtEnd, s.Cost, s.NodesAtEnd, retired, s.Launches, s.Evictions)), figures[:6])

	shown, counts := map[v1alpha1.Reason]int{}, p.texts(".reason b")
	for i, reason := range p.texts(".reason a") {
		shown[v1alpha1.Reason(reason)], _ = strconv.Atoi(counts[i])
	}
	assert.True(t, maps.Equal(s.Retired, shown), "%v is shown as %v", s.Retired, shown)
	assert.Contains(t, p.texts("#count")[0], fmt.Sprintf("of %d.", len(result.Nodes)))
}

func figuresMatchTheJSON(t *testing.T, browser *rod.Browser) {
	path, result := simulate[core.Simulation](t, "demo")
	p := open(t, browser, path)
	assertShows(t, p, result)

	for _, life := range result.Nodes {
		row := p.MustElementR("details", "^"+life.Name+`\s`)
		var phases, drawn []v1alpha1.Phase
		for _, span := range life.Phases {
			if span.Phase != v1alpha1.Retired {
				phases = append(phases, span.Phase)
			}
		}
		for _, part := range row.MustElements("[data-phase]") {
			assert.True(t, part.MustEval(`() => this.offsetWidth >= 3 && getComputedStyle(this).backgroundColor != "rgba(0, 0, 0, 0)"`).Bool())
			drawn = append(drawn, v1alpha1.Phase(*part.MustAttribute("data-phase")))
		}
		assert.Equal(t, phases, drawn, life.Name)
		assert.Contains(t, row.MustText(), life.Why)
	}

	sample := result.Series[len(result.Series)/2]
	for id, value := range map[string]string{"nodes": fmt.Sprint(sample.Nodes), "price": fmt.Sprintf("$%.2f", sample.Price), "pending": fmt.Sprint(sample.PendingPods)} {
		plot := p.MustElement("#" + id + " .plot").MustScrollIntoView()
		box := plot.MustShape().Box()
		p.Mouse.MustMoveTo(box.X+box.Width/2+1, box.Y+box.Height/2)
		p.MustElementR("#"+id+" output", "·")
		assert.Equal(t, []string{sample.At.Format(time.TimeOnly) + " · " + value}, p.texts("#"+id+" output"))
	}

	p.MustElementR(".reason a", "Unhealthy").MustClick()
	assert.Equal(t, []string{"web-2"}, p.texts(".name b"))
	p.MustElement("summary").MustClick()
	assert.Contains(t, p.MustElement(".story").MustText(), "02:30:50")
	assert.Regexp(t, "^02:3", p.texts("#axis span")[2], "the bars zoom to the one node")
	p.MustElement("#zoom").MustClick()
	assert.Equal(t, []string{"00:00", "12:00", "00:00"}, p.texts("#axis span"))

	assert.False(t, p.overflows(320))
	var backgrounds []string
	for _, scheme := range []string{"light", "dark"} {
		require.NoError(t, proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}.Call(p))
		backgrounds = append(backgrounds, p.MustEval(`() => getComputedStyle(document.body).backgroundColor`).Str())
	}
	assert.NotEqual(t, backgrounds[0], backgrounds[1])
}

func settingsStandSideBySide(t *testing.T, browser *rod.Browser) {
	path, results := simulate[[]core.Simulation](t, "../../examples/scenarios/spiky.yaml", "--compare", "--duration", "2h")
	p := open(t, browser, path)
	costs := p.texts("tr:nth-child(2) td")
	require.Len(t, costs, len(results))
	assert.Len(t, p.texts("figure"), 3*len(results))
	for i, result := range results {
		assert.Contains(t, costs[i], fmt.Sprintf("$%.2f", result.Summary.Cost))
		p.MustElementR("#runs button", result.Name).MustClick()
		assertShows(t, p, result)
	}
	assert.False(t, p.overflows(320))
}

func namesStayText(t *testing.T, browser *rod.Browser) {
	const hostile = `</script></title></style><!--"'><img src=x.png onerror=console.log(1)>{{.}}`
	fill := strings.NewReplacer("HOSTILE", strconv.Quote(hostile), "LONG", strings.Repeat("n", 253)).Replace
	dump := write(t, "<img src=x.png>.yaml", fill(`
kind: List
items:
- kind: Node
  metadata: {name: HOSTILE, creationTimestamp: "2026-01-01T00:00:00Z",
    labels: {nodegroup: p, node.kubernetes.io/instance-type: HOSTILE, topology.kubernetes.io/zone: HOSTILE}}
  spec: {providerID: "sim:///a/1"}
  status: &status
    allocatable: {cpu: 4, memory: 8Gi, pods: 30}
    conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-02T00:00:00Z"}]
- {kind: Node, metadata: {name: LONG, creationTimestamp: "2026-01-01T00:00:00Z", labels: {nodegroup: p}}, spec: {providerID: "sim:///a/2"}, status: *status}
- {kind: Pod, metadata: {name: HOSTILE}, spec: {nodeName: HOSTILE}, status: {phase: Running}}
`))
	scenario := write(t, "scenario.yaml", fill(`
description: HOSTILE
duration: 1h
pools: [{name: p, policies: {expiration: [{settings: {after: 30d}}]}}]
alternatives: [{name: HOSTILE, pools: [{name: p, budgets: [{nodes: 0}]}]}]
`))
	path, _ := simulate[[]core.Simulation](t, scenario, "-f", dump, "--compare")
	p := open(t, browser, path)
	p.search("onerror")
	p.MustElement("summary").MustClick()
	p.MustElement(".story")
	for _, place := range []string{"header", "#comparison", "figcaption", "#runs", ".causes", ".name b", ".name small", ".outcome", ".story"} {
		assert.Contains(t, strings.Join(p.texts(place), "\n"), hostile, place)
	}
	assert.Empty(t, p.MustElements("img"))
	assert.Len(t, p.MustElements("script"), 2)
	p.search(" ")
	assert.False(t, p.overflows(320))
	require.Empty(t, p.takeComplaints())

	// Were markup ever to get through, the page's policy would still stop it.
	assert.Equal(t, "script-src-elem", p.MustEval(`() => new Promise(refused => {
		document.addEventListener("securitypolicyviolation", event => refused(event.effectiveDirective));
		document.body.append(Object.assign(document.createElement("script"), {textContent: "document.title = 'ran'"}));
	})`).Str())
	require.Eventually(t, func() bool { return len(p.takeComplaints()) > 0 }, time.Minute, 10*time.Millisecond)
}

func aLargeFleetIsPagedAndFiltered(t *testing.T, browser *rod.Browser) {
	path, result := simulate[core.Simulation](t, write(t, "large.yaml", `
duration: 20m
pools: [{name: web, policies: {expiration: [{settings: {after: 30d}}]}}, {name: batch}]
nodes: [{name: young, pool: web, count: 3940}, {name: batch, pool: batch, count: 1000}, {name: old, pool: web, count: 60, age: 29d23h55m}]
`))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Less(t, info.Size(), int64(2<<20))
	p := open(t, browser, path)
	assert.Less(t, p.MustEval(`() => document.querySelectorAll("*").length`).Int(), 2000)
	require.Len(t, result.Nodes, 5000+result.Summary.Launches)
	assert.Equal(t, "old-1", p.texts(".name b")[0], "what changed comes first")

	p.MustElement("#outcome").MustSelect("Expired")
	assert.Equal(t, []string{"Nodes 1 to 50 of 60."}, p.texts("#count"))
	p.MustElement("#next").MustClick()
	assert.Len(t, p.texts("details"), 10)
	assert.True(t, p.MustElement("#next").MustDisabled())

	p.MustElement("#outcome").MustSelect("Every")
	p.MustElement("#pool").MustSelect("batch")
	assert.Equal(t, []string{"Nodes 1 to 50 of 1,000."}, p.texts("#count"))
	p.search("BATCH-1000")
	assert.Equal(t, []string{"batch-1000"}, p.texts(".name b"))
	p.search("young")
	assert.Equal(t, []string{"No node matches."}, p.texts("#count"))
}
