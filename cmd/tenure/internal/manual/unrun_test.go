package manual

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// unrun is a command that the tests cannot run, and what is checked in its place.
type unrun struct {
	// pattern matches the start of the command.
	pattern string
	why     string
	check   func(args []string) error
}

var unrunnable = []unrun{
	{`make `, "CI runs these targets itself, or hack/pack tests them, but for the benchmarks and the long search", hasMakeTargets},
	{`go test (.* )?\./\w`, "the project's own tests run elsewhere in CI, and its benchmarks take minutes", findsTests},
	{`go (run|install) (.* )?\./`, "hack/pack tests the install, and the benchmarks' summary needs their results", namesRealPaths},
	{`aws `, "the AWS CLI is not among the tools; deploy/aws checks the stack's policies", namesRealPaths},
	{`tenure doctor`, "it needs the stack and a controller's pod; e2e runs it against moto", func(args []string) error { return isTenureCommand(args[1:]) }},
	{`kubectl (apply -f launched|run trial|delete pod trial)`, "the pool is filled in from the stack's outputs; e2e launches for such a pod", namesRealPaths},
}

// standIns are run, where no output is shown, in place of long work and of a region that the mock of AWS lacks.
var standIns = strings.NewReplacer("AWS_REGION=eu-west-1", "AWS_REGION=us-east-1", "--seeds 1000", "--seeds 2", "--duration 7d", "--duration 2h")

func unrunnableAs(args []string) *unrun {
	at := slices.IndexFunc(unrunnable, func(u unrun) bool { return regexp.MustCompile("^" + u.pattern).MatchString(strings.Join(args, " ")) })
	if at < 0 {
		return nil
	}
	return &unrunnable[at]
}

// The project's own suites take minutes, so a page that ran one would time out on a slow machine.
func TestOnlyTheReadersGoTestsAreRun(t *testing.T) {
	for line, run := range map[string]bool{
		"go test ./core/internal/simulator/steady -run Clusters -seeds 300": false,
		"go test -run Clusters ./core/internal/simulator/steady -seeds 300": false,
		"go run -race ./e2e/bench": false,
		"go test .":                true,
		"go test -v ./...":         true,
	} {
		assert.Equal(t, run, unrunnableAs(strings.Fields(line)) == nil, line)
	}
}

func hasMakeTargets(args []string) error {
	makefile, err := os.ReadFile(filepath.Join(checkout, "Makefile"))
	for _, arg := range args[1:] {
		pattern := "(?m)^" + regexp.QuoteMeta(arg) + ":"
		if variable, _, isSetting := strings.Cut(arg, "="); isSetting {
			pattern = `\b` + regexp.QuoteMeta(variable) + `\b`
		}
		if !regexp.MustCompile(pattern).Match(makefile) {
			err = errors.Join(err, fmt.Errorf("the Makefile has no %s", arg))
		}
	}
	return err
}

func namesRealPaths(args []string) (err error) {
	for _, arg := range args {
		if path := strings.TrimPrefix(arg, "./"); path != arg || pathInCheckout.MatchString(path) {
			err = errors.Join(err, exists(path))
		}
	}
	return err
}

// findsTests checks that -bench, or else -run, picks something in one of the packages.
func findsTests(args []string) error {
	kind, at := "Benchmark", slices.Index(args, "-bench")
	if at < 0 {
		kind, at = "Test", slices.Index(args, "-run")
	}
	if err := namesRealPaths(args); err != nil || at < 0 {
		return err
	}
	top, _, _ := strings.Cut(args[at+1], "/")
	wanted, declared := regexp.MustCompile(top), regexp.MustCompile(`(?m)^func (`+kind+`\w+)`)
	for _, arg := range args {
		files, _ := filepath.Glob(filepath.Join(checkout, arg, "*_test.go"))
		for _, file := range files {
			source, _ := os.ReadFile(file)
			if slices.ContainsFunc(declared.FindAllSubmatch(source, -1), func(match [][]byte) bool { return wanted.Match(match[1]) }) {
				return nil
			}
		}
	}
	return fmt.Errorf("no %s function matches %s", kind, top)
}

var (
	watData   = regexp.MustCompile(`\(data \(i32.const (\d+)\) (".*")\)`)
	watResult = regexp.MustCompile(`\(i64.const (\w+)\)`)
)

// lengthsFit stands in for running WebAssembly text, for which the tools have no assembler: each result must be one of the data.
func lengthsFit(module string) error {
	data := map[uint64]bool{}
	for _, match := range watData.FindAllStringSubmatch(module, -1) {
		address, _ := strconv.ParseUint(match[1], 10, 32)
		text, _ := strconv.Unquote(match[2])
		data[address<<32|uint64(len(text))] = true
	}
	for _, match := range watResult.FindAllStringSubmatch(module, -1) {
		if result, _ := strconv.ParseUint(match[1], 0, 64); !data[result] {
			return fmt.Errorf("%s is not the address and length of any data", match[1])
		}
	}
	return nil
}
