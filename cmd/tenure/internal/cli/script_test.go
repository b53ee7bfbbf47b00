package cli

import (
	"fmt"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tenure-project/tenure/internal/test/golden"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tenure": func() {
		status := Main()
		if status != 0 {
			// A script can otherwise tell only success from failure.
			fmt.Fprintf(os.Stderr, "[exit %d]\n", status)
		}
		os.Exit(status)
	}})
}

// Each file of testdata/scripts uses the command as a person would.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/scripts", UpdateScripts: *golden.Update, Setup: func(env *testscript.Env) error {
		env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
		return nil
	}})
}
