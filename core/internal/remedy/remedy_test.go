package remedy

import (
	"go/ast"
	"go/parser"
	"go/token"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
)

func TestEveryKindHasARemedy(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "../decision/blocker.go", nil, 0)
	require.NoError(t, err)
	kinds := 0
	for node := range ast.Preorder(file) {
		if spec, is := node.(*ast.ValueSpec); is && len(spec.Values) == 1 {
			kinds++
			assert.NotEmpty(t, Case{}.For(decision.Blocker{Kind: decision.BlockerKind(spec.Names[0].Name)}), spec.Names[0].Name)
		}
	}
	assert.Greater(t, kinds, 25)
}

func TestARemedyFitsThePoolAndTheMode(t *testing.T) {
	in := func(reason v1alpha1.Reason, mode v1alpha1.Mode, edit func(*Case)) Case {
		c := Case{Node: "a", Pool: "web", Finding: decision.Finding{Reason: reason, Mode: mode, Action: v1alpha1.Replace}}
		if edit != nil {
			edit(&c)
		}
		return c
	}
	expired := func(edit func(*Case)) Case { return in(v1alpha1.Expired, v1alpha1.Graceful, edit) }
	pdb, turn := decision.Blocker{Kind: decision.PodDisruptionBudget, Name: "shop/db"}, decision.Blocker{Kind: decision.Budget, Cause: decision.Turn}
	refusedLaunch := decision.Blocker{Kind: decision.NoRoom, Cause: decision.LaunchRefused}
	refused := func(why string) decision.Blocker { return decision.Blocker{Kind: decision.WriteRefused, Why: why} }
	for _, c := range []struct {
		Case
		decision.Blocker
		says, omits string
	}{
		{in(v1alpha1.Underutilized, v1alpha1.Graceful, nil), pdb, "-n shop db", "Eventual"},
		{in(v1alpha1.Expired, v1alpha1.Eventual, func(c *Case) { c.UnderWay = true }), pdb, "the deadline overrides it", "--mode"},
		{in(v1alpha1.Expired, v1alpha1.Forceful, nil), decision.Blocker{Kind: decision.Gang}, "forced in time", "--mode"},
		{expired(nil), turn, "the default of 10%", "interval"},
		{expired(func(c *Case) { c.Spec.Budgets = []v1alpha1.Budget{{Interval: "1h"}} }), turn, "shorten interval", "default"},
		{expired(func(c *Case) {
			c.Spec.Budgets = []v1alpha1.Budget{{Interval: "1h", Reasons: []v1alpha1.Reason{v1alpha1.Empty}}}
		}), turn, "default", "interval"},
		{expired(func(c *Case) { c.Spec.Enforcement = v1alpha1.Observe }), turn, "once the pool enforces", "resumed"},
		{expired(func(c *Case) { c.Finding.Block(decision.Blocker{Kind: decision.Paused}) }), turn, "once the pool is resumed", "enforces"},
		{expired(nil), refusedLaunch, "PreferLaunchFirst", "spec.launch"},
		{expired(func(c *Case) { c.Spec.Launch, c.Spec.Replacement = &v1alpha1.LaunchSpec{}, v1alpha1.PreferLaunchFirst }), refusedLaunch, "launch.requirements", "Prefer"},
		{expired(nil), refused(`pods "p" is forbidden: ValidatingAdmissionPolicy 'freeze' with binding 'b' denied request: no`), "validatingadmissionpolicy freeze", "$"},
		{expired(nil), refused(`admission webhook "validate.kyverno.svc-fail" denied the request`), "webhook validate.kyverno.svc-fail admit", "$"},
		{expired(nil), refused(`failed calling webhook "w.example.com": connection refused`), "mend the webhook w.example.com,", "$"},
		{expired(nil), refused(`jobs.batch "j" is forbidden: exceeded quota: jobs, requested: count/jobs.batch=1`), "ResourceQuota jobs,", "$"},
		{expired(nil), refused(`User "u" cannot create resource "pods/eviction" in API group ""`), "tenure doctor", "$"},
	} {
		assert.Contains(t, c.For(c.Blocker), c.says)
		assert.NotContains(t, c.For(c.Blocker), c.omits)
	}
}
