// Package cli is the tenure command: flags, printing, and the wiring that
// builds plugins and providers for core. Each command has a file of its own.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
)

// The exit statuses, besides 0.
const (
	exitFailure  = 1
	exitBadInput = 2
)

// Main runs the command that the process was started with, and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	return execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := NewRoot()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	started := false
	noteStart(root, &started)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		fmt.Fprintln(stderr, "error: interrupted")
		return exitFailure
	}
	fmt.Fprintln(stderr, "error:", textfile.SafeLines(strings.TrimSpace(err.Error())))
	if !started {
		fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
	}
	if !started || badinput.Is(err) {
		return exitBadInput
	}
	return exitFailure
}

// interruptibly returns on Ctrl-C without waiting for read, which takes no context: a
// large dump takes many seconds, and standard input may never end. The process then exits.
func interruptibly[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var (
		result T
		err    error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = read()
	}()
	select {
	case <-done:
		// Ctrl-C also ends a kubectl that feeds the pipe, which is no fault of the dump's.
		return result, cmp.Or(ctx.Err(), err)
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// noteStart tells a command's own errors from cobra's, which are all about
// flags and arguments and have no type to know them by.
func noteStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	} else if cmd.HasParent() && cmd.HasSubCommands() {
		// Left alone, cobra answers a misspelt subcommand with help and success.
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, sub := range cmd.Commands() {
		noteStart(sub, started)
	}
}

// NewRoot builds the whole tree of commands.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "tenure",
		Short: "Decide when a Kubernetes node's time is up, and retire it safely",
		Long: `Tenure decides when a Kubernetes node's time is up, and retires it safely:
repair, expiry, drift and consolidation.

Results go to standard output, and all else to standard error. The exit status
is 0 for success, 1 for a failure and 2 for bad input.`,
		Example: `  # What would Tenure do to this cluster?
  ` + dumpCommand + ` > cluster.json
  tenure init -f cluster.json > pools.yaml
  tenure plan -f cluster.json -f pools.yaml

  # What is happening, and when will the roll end?
  tenure status

  # Why has this node not been replaced?
  tenure explain ip-10-0-1-7`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl tenure"}
	}
	g := &globals{}
	g.addFlags(root.PersistentFlags())
	root.AddCommand(
		newCatalogCommand(), newDoctorCommand(g), newImportCommand(g), newInitCommand(g), newPluginCommand(g), newSandboxCommand(g),
		newRunCommand(g), newStatusCommand(g), newPlanCommand(g), newExplainCommand(g), newHistoryCommand(g), newSimulateCommand(g),
		newRetireCommand(g), newOpenCommand(g), newPauseCommand(g), newResumeCommand(g), newReleaseCommand(g), newVersionCommand(),
	)
	addCompletions(root, g)
	return root
}
