package aws_test

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type statement struct {
	Sid, Effect      string
	Action, Resource []string
	Condition        map[string]map[string]json.RawMessage
}

var everything = map[string]string{"Access": "Enforce", "MakeNodeRole": "WithAccessEntry"}

// policies gives the statements of each managed policy that a stack can have.
func policies(t *testing.T) map[string][]statement {
	return deploy(t, everything).policies()
}

// iamPrefixes has the services that IAM and the SDK name differently.
var iamPrefixes = map[string]string{"arczonalshift": "arc-zonal-shift", "eventbridge": "events"}

// callsInCode finds each call by its input type, which even a paginator needs. It reads either the doctor's files or all the others.
func callsInCode(t *testing.T, ofDoctor bool) map[string]bool {
	const sdk = "github.com/aws/aws-sdk-go-v2/service/"
	calls := map[string]bool{}
	scan := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "/doctor") != ofDoctor {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		services := map[string]string{}
		for _, imported := range file.Imports {
			if service, ok := strings.CutPrefix(strings.Trim(imported.Path.Value, `"`), sdk); ok && !strings.Contains(service, "/") {
				if imported.Name != nil {
					services[imported.Name.Name] = service
				} else {
					services[service] = service
				}
			}
		}
		for node := range ast.Preorder(file) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				action, isInput := strings.CutSuffix(selector.Sel.Name, "Input")
				if pkg, ok := selector.X.(*ast.Ident); ok && isInput && services[pkg.Name] != "" {
					calls[cmp.Or(iamPrefixes[services[pkg.Name]], services[pkg.Name])+":"+action] = true
				}
			}
		}
		return nil
	}
	for _, root := range []string{"../../providers", "../../cmd"} {
		require.NoError(t, filepath.WalkDir(root, scan))
	}
	return calls
}

func TestPoliciesAllowExactlyTheCallsInTheCode(t *testing.T) {
	needed := callsInCode(t, false)
	// AWS asks for this on behalf of CreateFleet.
	needed["iam:PassRole"] = true
	// And for this on behalf of CreateInstanceProfile.
	needed["iam:TagInstanceProfile"] = true

	attached := deploy(t, everything).controllersPolicies()
	assertAllowsExactly(t, needed, slices.Concat(slices.Collect(maps.Values(attached))...))
}

func TestTheDoctorsPolicyAllowsExactlyItsReads(t *testing.T) {
	needed := callsInCode(t, true)
	assertAllowsExactly(t, needed, policies(t)["DoctorPolicy"])
	for action := range needed {
		assert.Regexp(t, `:(Describe|Get|List)`, action)
	}
}

func assertAllowsExactly(t *testing.T, needed map[string]bool, statements []statement) {
	allowed := map[string]bool{}
	for _, statement := range statements {
		require.Equal(t, "Allow", statement.Effect)
		for _, action := range statement.Action {
			allowed[action] = true
		}
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(needed)), slices.Collect(maps.Keys(allowed)), "A is the code's, and B the template's")
}

func TestObserveChangesNothingButItsQueue(t *testing.T) {
	statements := policies(t)["ObservePolicy"]
	require.NotEmpty(t, statements)
	for _, statement := range statements {
		for _, action := range statement.Action {
			assert.Regexp(t, `:(Describe|Get)|^sqs:(ReceiveMessage|DeleteMessage|ChangeMessageVisibility)$`, action)
		}
	}
}

func TestOnlyTheClustersOwnCanBeEnded(t *testing.T) {
	statements := policies(t)["RetirePolicy"]
	require.NotEmpty(t, statements)
	for _, statement := range statements {
		assert.Equal(t, `"owned"`, string(statement.Condition["StringEquals"]["aws:ResourceTag/kubernetes.io/cluster/${ClusterName}"]), statement.Sid)
	}
}

// A changed default would give the role of a script's next stack to another service account, or more power.
func TestParametersKeepTheirDefaults(t *testing.T) {
	template := deploy(t, nil)
	for name, want := range map[string]string{"Access": "Observe", "MakeNodeRole": "None", "Identity": "PodIdentity", "Namespace": "tenure", "ServiceAccount": "tenure"} {
		assert.Equal(t, want, template.Parameters[name].Default, name)
	}
}

func TestTheGuideGivesTheRoleToTheReleasesNamespace(t *testing.T) {
	guide, err := os.ReadFile("../../docs/eks.md")
	require.NoError(t, err)
	release := regexp.MustCompile(`helm upgrade .* -n (\S+)`).FindSubmatch(guide)
	require.NotNil(t, release)
	assert.Regexp(t, `--parameter-overrides .* Namespace=`+string(release[1])+`\s`, string(guide))
}
