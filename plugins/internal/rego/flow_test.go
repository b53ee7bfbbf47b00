package rego

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/plugins/internal/contract"
	"github.com/tenure-project/tenure/sdk"
)

const hold = `candidate contains {"hold": true} if `

func assertFault(t *testing.T, err error, want, body string) {
	t.Helper()
	if want == "" {
		assert.NoError(t, err, body)
	} else if assert.ErrorContains(t, err, want, body) {
		assert.True(t, badinput.Is(err), body)
	}
}

func TestAPathInDataMustBeDefined(t *testing.T) {
	for body, want := range map[string]string{
		hold + `input.node.labels.rack in data.frozen`:                 "p.rego:2: data.frozen is not defined: add a rule for it, or put it into a data.yaml",
		hold + `not data.thawed`:                                       "data.thawed is not",
		hold + `data.frozen[input.node.name].until`:                    "data.frozen is not",
		hold + `input.node.labels[data.key]`:                           "data.key is not",
		hold + `data.limits.gpu.mots > 1`:                              `data.limits.gpu.mots is not defined`,
		hold + `data.limits.gpu.most.x`:                                "data.limits.gpu.most.x is not",
		hold + `data.racks.r1`:                                         "write `\"r1\" in data.racks`",
		hold + `data.lib.frozn`:                                        `did you mean "frozen"?`,
		hold + `data.tenure.bussy`:                                     "data.tenure.bussy is not",
		hold + `{ g := data.limits.gpu; g.least }`:                     "data.limits.gpu.least is not",
		hold + `count([r | some r in data.rows]) > 0`:                  "data.rows is not",
		hold + `{ every r in data.rows { r } }`:                        "data.rows is not",
		hold + `{ every r in data.racks { data.rows[r] } }`:            "data.rows is not",
		hold + `$"{data.rows}" == "a"`:                                 "data.rows is not",
		hold + `object.get(data.limit, "gpu", 0)`:                      `did you mean "limits"?`,
		hold + `object.get(data, "frozen", false)`:                     "put it under a parent that is always defined",
		hold + `data.lib.frozen.r1 with input as data.rows`:            "data.rows is not",
		hold + "gpu.least\ngpu := data.limits.gpu":                     "p.rego:2: data.limits.gpu.least is not",
		hold + "f(1)\nf(x) := 1 if x > 1\nelse := data.rows":           "p.rego:4: data.rows is not",
		"import data.frozen\n" + hold + `frozen[_]`:                    "p.rego:3: data.frozen is not",
		"import data.lib as l\n" + hold + `l.thawed`:                   "p.rego:3: data.lib.thawed is not",
		"import future.keywords.not\n" + hold + `not data.thawed`:      "data.thawed is not",
		`candidate contains {"cost": data.cost}`:                       "p.rego:2: data.cost is not",
		hold + "true\n" + `validate contains "x" if data.known`:        "data.known is not",
		hold + `data.limits[input.node.name].least`:                    "",
		hold + `{ some l in data.limits; l.least }`:                    "",
		hold + `input.node.name in data.racks`:                         "",
		hold + `data.racks[0].name`:                                    "",
		hold + `data.none[input.node.name]`:                            "",
		hold + `data.blank == null`:                                    "",
		hold + `not data.off_switch`:                                   "",
		hold + `data.ports[80]`:                                        "",
		hold + `data.lib.frozen.r9`:                                    "",
		hold + `data.lib.by.zone.b`:                                    "",
		hold + `data.lib.extra`:                                        "",
		hold + `count(data.lib) > 0`:                                   "",
		hold + `object.get(data.limits, "cpu", 0) > 1`:                 "",
		hold + "x with data.mock as {\"a\": 1}\nx if data.mock.a":      "",
		hold + "true\ntest_it if data.fixture":                         "",
		hold + "l.cpu\ndefault l := {\"cpu\": 1}\nl := data.limits":    "",
		"import data.sdk\n" + hold + `sdk.in_window(1, data.a_window)`: "",

		hold + "l > 1\ndefault l := 3\nl := data.limits.cpu": "if the key is optional, write `object.get(data.limits, \"cpu\", DEFAULT)`",
		hold + `data.optional`:                               "and write `object.get(data.config, KEY, DEFAULT)`",

		// A `with` covers only what is evaluated under it.
		hold + "x\n" + hold + "x with data.mock as 1\nx if data.mock":               "p.rego:4: data.mock is not",
		hold + "{ x with data.mock as 1; y }\nx if data.mock\ny if x":               "data.mock is not",
		hold + "{ f(1) with data.mock as 1; f(2) }\nf(_) if data.mock":              "data.mock is not",
		hold + `{ data.mock with data.mock as 1; data.mock }`:                       "data.mock is not",
		hold + `input.node.name with data.mock as data.mock`:                        "data.mock is not",
		hold + `data.mock.b with data.mock.a as 1`:                                  "data.mock.b is not",
		hold + "data.mock\nrepair contains 1 if candidate with data.mock as 1":      "data.mock is not",
		hold + "y with data.mock as 1\ny if f(1)\nf(n) if n > 1\nelse := data.mock": "",
		hold + `{ every r in data.racks { data.mock[r] } with data.mock as {} }`:    "",
		hold + `{ l := data.limits with data.limits as {"cpu": 1}; l.cpu }`:         "",
		hold + `count([r | some r in data.mock]) > 0 with data.mock as []`:          "",
	} {
		code := policy(body)
		code.Files["lib.rego"] = []byte("package lib\nfrozen contains r if some r in data.racks\nby.zone[z] := 1 if z := input.node.zone")
		code.Files["data.yaml"] = []byte(`{limits: {gpu: {most: 2}}, racks: [], none: {}, blank: null, off_switch: false, ports: {"80": 1},
			lib: {extra: 1}, a_window: {start: "02:00", duration: 1h}}`)
		_, err := Load(t.Context(), code, contract.DefaultLimits, Watch{})
		assertFault(t, err, want, body)
	}
}

func TestTheManifestIsCompletedFromTheCode(t *testing.T) {
	type completed struct {
		reads, holds string
		stops        bool
	}
	for body, want := range map[string]completed{
		hold + `count(input.reads.b) > count(input.reads.a)`:                  {reads: "a b"},
		"import input.reads as r\n" + hold + `r.a[_]`:                         {reads: "a"},
		hold + `{ r := input.reads; not r["a"][0] }`:                          {reads: "a"},
		hold + `object.get(input, ["reads", "a"], [])[_]`:                     {reads: "a"},
		hold + "has(input.reads)\nhas(r) if r.a[_]\nunused if input.reads.b":  {reads: "a"},
		hold + `print(input.reads.a)`:                                         {},
		`candidate contains {"hold": true, "reasons": ["Unhealthy"]}`:         {holds: "Unhealthy"},
		`candidate := [{"hold": true, "reasons": {"Requested", "Expired"}}]`:  {holds: "Requested"},
		`candidate contains {"hold": true, "stopDrain": input.settings.stop}`: {stops: true},
		`candidate contains {"hold": true, "stopDrain": false}`:               {},

		`candidate contains {"reasons": [r]} if some r in ["Unhealthy", "Requested"]`:                 {holds: "Requested Unhealthy"},
		`candidate contains {"reasons": rs}` + "\n" + `rs contains "Unhealthy" if input.node.zone`:    {holds: "Unhealthy"},
		`candidate contains v("Requested")` + "\n" + `v(r) := {"reasons": array.concat([], [r])}`:     {holds: "Requested"},
		`candidate contains object.union(v, {"stopDrain": true})` + "\n" + `v := {"hold": true}`:      {stops: true},
		`candidate contains {"reasons": object.get(input.settings, "reasons", ["Unhealthy"])}`:        {holds: "Unhealthy"},
		`candidate contains {"reasons": {"Unhealthy", "Empty"} - {"Requested"}}`:                      {holds: "Unhealthy"},
		hold + "true\n" + `manifest := {"abi": 1, "holds": ["Unhealthy"], "stopsDrains": true}`:       {holds: "Unhealthy", stops: true},
		hold + `input.node.labels.state == "Unhealthy"`:                                               {},
		hold + `input.node.labels.state in {"Unhealthy", "Requested", "stopDrain"}`:                   {},
		hold + `input.node.labels.stopDrain`:                                                          {},
		`candidate contains {"hold": true, "why": "Unhealthy"}`:                                       {},
		`candidate contains {"reasons": [r]} if { r := input.settings.r; r != "Unhealthy" }`:          {},
		`candidate contains {"reasons": [r]} if { some r in input.settings.r; not r == "Unhealthy" }`: {},
		`candidate contains {"reasons": by[input.node.zone]}` + "\n" + `by := {"Unhealthy": []}`:      {},
		`repair contains {"condition": "Unhealthy"}`:                                                  {},
		`candidate contains {"why": c.why} if input.node.conditions[_].reason in c.reasons` + "\n" +
			`c := {"reasons": ["Unhealthy"], "why": "sick", "stopDrain": true}`: {},
	} {
		runtime, err := Load(t.Context(), policy(body), contract.DefaultLimits, Watch{})
		require.NoError(t, err, body)
		manifest := runtime.Manifest()
		var reads []string
		for _, read := range manifest.Reads {
			reads = append(reads, read.Name)
		}
		assert.Equal(t, want, completed{strings.Join(reads, " "), strings.Trim(fmt.Sprint(manifest.Holds), "[]"), manifest.StopsDrains}, body)
		assert.NotContains(t, manifest.Hooks, sdk.HookValidate)
	}
}

func TestAPolicyMayReadOnlyWhatIsGranted(t *testing.T) {
	grants := []plugins.Read{
		{Name: "cut", Objects: &plugins.Objects{Fields: []string{"spec", "status.since", "metadata.labels"}}},
		{Name: "whole", Objects: &plugins.Objects{}},
		{Name: "lag", Query: &plugins.Query{}},
	}
	const phase = "it reads status.phase, which the read cut cuts away"
	for body, want := range map[string]string{
		hold + `{ some i in input.reads.cut; i.status.phase == "Open" }`:                              "p.rego:2: " + phase,
		hold + `input.reads.cut[0].status.phase`:                                                      phase,
		hold + `{ every i in input.reads.cut { not i.status.phase } }`:                                phase,
		hold + `{ s := input.reads.cut[_].status; s.phase }`:                                          phase,
		hold + `object.get(input.reads.cut[_], ["status", "phase"], "") == "Open"`:                    phase,
		hold + `[i | some i in input.reads.cut][0].status.phase`:                                      phase,
		hold + "open(input.reads.cut[_])\nopen(i) if i.status.phase":                                  "p.rego:3: " + phase,
		hold + "{ all[i]; i.status.phase }\nall contains i if some i in input.reads.cut":              phase,
		hold + "by.x.status.phase\nby[i.metadata.name] := i if some i in input.reads.cut":             phase,
		hold + `input.reads.cut[_].metadata.annotations.a`:                                            "it reads metadata.annotations, which",
		hold + `input.reads.cut[_].specs`:                                                             "it reads specs, which",
		hold + `input.reads.lag[_].metric.topic`:                                                      "it reads sample.metric, but the read lag is a query",
		hold + `input.reads.lag[_].value[1]`:                                                          "sample.value[1]",
		hold + `input.reads.other[_]`:                                                                 "input.reads.other is not granted",
		hold + `input.reads.lag.value > 0`:                                                            "write `some item in input.reads.lag`",
		hold + `{ some i in input.reads.cut; i.spec.a[_].b; i.status.since; i.metadata.name }`:        "",
		hold + `{ some i in input.reads.cut; i.metadata.labels["a.b/c"]; i.status[input.node.zone] }`: "",
		hold + `input.reads.whole[_].status.phase`:                                                    "",
		hold + `input.reads[input.settings.read][_].status.phase`:                                     "",
		hold + `{ some s in input.reads.lag; s.value > 0; s.labels.topic }`:                           "",
		hold + "{ one(input.reads.lag).value; one(input.reads.cut).spec }\none(list) := list[0]":      "",
		hold + `{ [a, b] := [input.reads.lag[0], input.reads.cut[0]]; a.value; b.spec }`:              "",
	} {
		loaded, err := Load(t.Context(), policy(body), contract.DefaultLimits, Watch{})
		if err == nil {
			err = CheckGrants(loaded, grants)
		}
		assertFault(t, err, want, body)
	}

	loaded, err := Load(t.Context(), policy(hold+`input.reads[_][_]`), contract.DefaultLimits, Watch{})
	require.NoError(t, err)
	assert.ErrorContains(t, CheckGrants(loaded, nil), "is not granted")
}

func TestFollowingValuesEnds(t *testing.T) {
	var body strings.Builder
	body.WriteString(hold + "f0(input.reads.a)\nf40(x) := x\n")
	for i := range 40 {
		fmt.Fprintf(&body, "f%d(x) := count([f%d(x[0]), f%[2]d(x[1])])\n", i, i+1)
	}
	_, err := Load(t.Context(), policy(body.String()), contract.DefaultLimits, Watch{})
	assert.NoError(t, err)
}
