package aws_test

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// stack is the template with values for its parameters. It works out CloudFormation's functions as far as the template uses them.
type stack struct {
	Parameters map[string]struct{ Default string }
	Conditions map[string]any
	Resources  map[string]struct {
		Type, Condition, DeletionPolicy, UpdateReplacePolicy string
		Properties                                           map[string]any
	}
	t     *testing.T
	given map[string]string
}

func deploy(t *testing.T, given map[string]string) *stack {
	text, err := os.ReadFile("cloudformation.yaml")
	require.NoError(t, err)
	s := &stack{t: t, given: given}
	require.NoError(t, yaml.Unmarshal(text, s))
	return s
}

func (s *stack) holds(condition string) bool {
	return condition == "" || s.evaluate(s.Conditions[condition]).(bool)
}

func (s *stack) makes(name string) bool {
	resource, declared := s.Resources[name]
	return declared && s.holds(resource.Condition)
}

// evaluate gives a resource's name in place of its ARN, and nil for AWS::NoValue.
func (s *stack) evaluate(value any) any {
	switch value := value.(type) {
	case []any:
		var list []any
		for _, item := range value {
			if item = s.evaluate(item); item != nil {
				list = append(list, item)
			}
		}
		return list
	case map[string]any:
		require.Len(s.t, value, 1)
		for function, argument := range value {
			return s.call(function, argument)
		}
	}
	return value
}

func (s *stack) call(function string, argument any) any {
	args, isList := argument.([]any)
	if !isList {
		args = []any{argument}
	}
	name, _ := args[0].(string)
	switch function {
	case "Ref", "Fn::GetAtt":
		if given, ok := s.given[name]; ok {
			return given
		} else if parameter, ok := s.Parameters[name]; ok {
			return parameter.Default
		} else if name == "AWS::NoValue" {
			return nil
		}
		require.True(s.t, s.makes(name), "the stack refers to %s, which it does not make", name)
		return name
	case "Condition":
		return s.holds(name)
	case "Fn::If":
		if s.holds(name) {
			return s.evaluate(args[1])
		}
		return s.evaluate(args[2])
	case "Fn::Sub":
		for _, variables := range args[1:] {
			for variable, value := range variables.(map[string]any) {
				name = strings.ReplaceAll(name, "${"+variable+"}", s.evaluate(value).(string))
			}
		}
		return name
	}
	switch args = s.evaluate(args).([]any); function {
	case "Fn::Equals":
		return args[0] == args[1]
	case "Fn::Not":
		return args[0] == false
	case "Fn::And":
		return !slices.Contains(args, false)
	case "Fn::Or":
		return slices.Contains(args, true)
	case "Fn::Split":
		return strings.Split(args[1].(string), name)
	case "Fn::Join":
		parts, _ := args[1].([]string)
		list, _ := args[1].([]any)
		for _, part := range list {
			parts = append(parts, part.(string))
		}
		return strings.Join(parts, name)
	}
	require.FailNow(s.t, "the test does not know "+function)
	return nil
}

func (s *stack) policies() map[string][]statement {
	all := map[string][]statement{}
	for name, resource := range s.Resources {
		if resource.Type == "AWS::IAM::ManagedPolicy" && s.makes(name) {
			var document struct{ Statement []statement }
			require.NoError(s.t, json.Unmarshal([]byte(s.evaluate(resource.Properties["PolicyDocument"]).(string)), &document), name)
			all[name] = document.Statement
		}
	}
	return all
}

// controllersPolicies are those that are attached to the controller's role.
func (s *stack) controllersPolicies() map[string][]statement {
	all, attached := s.policies(), s.evaluate(s.Resources["Role"].Properties["ManagedPolicyArns"]).([]any)
	maps.DeleteFunc(all, func(name string, _ []statement) bool { return !slices.Contains(attached, any(name)) })
	return all
}

func TestTheControllerLaunchesOnlyWithRolesThatItWasGiven(t *testing.T) {
	const a, b = "arn:aws:iam::111122223333:role/a", "arn:aws:iam::111122223333:role/b,c"
	for name, test := range map[string]struct {
		given       map[string]string
		passes      []string
		role, entry bool
	}{
		"an earlier stack that only retires": {given: map[string]string{"Access": "Enforce"}},
		"an earlier stack with a role":       {given: map[string]string{"Access": "Enforce", "NodeRoleArn": a}, passes: []string{a}},
		"several roles":                      {given: map[string]string{"Access": "Enforce", "NodeRoleArn": a + "," + b}, passes: []string{a, b}},
		"back in Observe":                    {given: map[string]string{"MakeNodeRole": "WithAccessEntry", "NodeRoleArn": a}, role: true, entry: true},
		"aws-auth":                           {given: map[string]string{"Access": "Enforce", "MakeNodeRole": "WithoutAccessEntry"}, passes: []string{"NodeRole"}, role: true},
		"both": {
			given:  map[string]string{"Access": "Enforce", "MakeNodeRole": "WithAccessEntry", "NodeRoleArn": a},
			passes: []string{"NodeRole", a}, role: true, entry: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := deploy(t, test.given)
			launch, launches := s.controllersPolicies()["LaunchPolicy"]
			var passes []string
			for _, statement := range launch {
				if slices.Contains(statement.Action, "iam:PassRole") {
					passes = append(passes, statement.Resource...)
				}
			}
			assert.Equal(t, test.passes, passes)
			assert.Equal(t, test.passes != nil, launches)
			assert.Equal(t, []bool{test.role, test.role, test.entry}, []bool{s.makes("NodeRole"), s.makes("NodeInstanceProfile"), s.makes("NodeAccessEntry")})
		})
	}
}

func TestWhatRunningNodesNeedOutlastsTheStack(t *testing.T) {
	s := deploy(t, nil)
	for _, name := range []string{"NodeRole", "NodeInstanceProfile", "NodeAccessEntry"} {
		assert.Equal(t, "RetainExceptOnCreate", s.Resources[name].DeletionPolicy, name)
		assert.Equal(t, "Retain", s.Resources[name].UpdateReplacePolicy, name)
	}
}
