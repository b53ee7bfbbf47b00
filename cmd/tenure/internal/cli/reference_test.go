package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/internal/test/golden"
)

func descendants(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			all = append(all, descendants(sub)...)
		}
	}
	return all
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range descendants(NewRoot()) {
		assert.NotEmpty(t, cmd.Short, cmd.CommandPath())
		assert.True(t, cmd.HasExample(), "%s has no example", cmd.CommandPath())
	}
}

func TestCommandReferenceIsCurrent(t *testing.T) {
	all := descendants(NewRoot())
	var page strings.Builder
	page.WriteString("# Commands\n\nThis page is generated from `--help` by `go test ./cmd/tenure/internal/cli -run Reference -update`.\n" +
		"Installed under the name `kubectl-tenure`, the program also works as `kubectl tenure`.\n" +
		"`tenure completion --help` sets up shell completion.\n\n| Command | Purpose |\n| --- | --- |\n")
	for _, cmd := range all[1:] {
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", cmd.CommandPath(), strings.ReplaceAll(cmd.CommandPath(), " ", "-"), cmd.Short)
	}
	for _, cmd := range all {
		help := []string{cmp.Or(cmd.Long, cmd.Short+"."), prefixed("Examples:\n", cmd.Example)}
		if cmd.Runnable() {
			help = slices.Insert(help, 0, cmd.UseLine())
		}
		help = slices.DeleteFunc(help, func(part string) bool { return part == "" })
		fmt.Fprintf(&page, "\n## %s\n\n```text\n%s\n```\n", cmd.CommandPath(), strings.Join(help, "\n\n"))
		page.WriteString(prefixed("\n| Flag | Default | Meaning |\n| --- | --- | --- |\n", flagRows(cmd.LocalFlags())))
	}
	golden.Check(t, "../../../../docs/cli.md", page.String())
}

func flagRows(flags *pflag.FlagSet) string {
	var rows strings.Builder
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		fallback := "`" + flag.DefValue + "`"
		if slices.Contains([]string{"", "false", "[]"}, flag.DefValue) {
			fallback = ""
		}
		fmt.Fprintf(&rows, "| `--%s%s%s` | %s | %s |\n", flag.Name, prefixed(", -", flag.Shorthand), prefixed(" ", value), fallback, strings.ReplaceAll(usage, "|", `\|`))
	})
	return rows.String()
}
