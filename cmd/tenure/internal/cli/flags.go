package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/providers"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   *string
	allowed []string
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return "string" }

func (c choice) Set(text string) error {
	at := slices.IndexFunc(c.allowed, func(word string) bool { return strings.EqualFold(word, text) })
	if at < 0 {
		return errors.New(textfile.Suggest(text, c.allowed))
	}
	*c.value = c.allowed[at]
	return nil
}

// addChoiceFlag adds a flag whose default is the first of allowed.
func addChoiceFlag(cmd *cobra.Command, name, shorthand, usage string, allowed ...string) *string {
	value := allowed[0]
	cmd.Flags().VarP(choice{&value, allowed}, name, shorthand, fmt.Sprintf("%s: %s", usage, strings.Join(allowed, ", ")))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	return &value
}

func addScoringFlag(cmd *cobra.Command) *providers.Scoring {
	return (*providers.Scoring)(addChoiceFlag(cmd, "scheduler-scoring", "", "how kube-scheduler ranks nodes, unless an ec2 pool learns that from EKS",
		string(providers.LeastAllocated), string(providers.MostAllocated)))
}

// addFilesFlag adds -f, whose values are for core.ReadFiles or manifest.Walk.
func addFilesFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArrayP("filename", "f", nil, "read the cluster and pools from this `file`, folder or - (may be repeated)")
}

// instant is a flag that takes a time, or stays zero.
type instant struct{ time.Time }

func (i *instant) Type() string { return "time" }

func (i *instant) String() string {
	if i.IsZero() {
		return ""
	}
	return i.Format(time.RFC3339)
}

func (i *instant) Set(text string) error {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil || at.Year() < 2000 {
		return errors.New("give a time since 2000 in RFC 3339, with its zone, such as 2026-03-02T12:00:00Z")
	}
	i.Time = at.UTC()
	return nil
}

// addNowFlag adds --now.
func addNowFlag(cmd *cobra.Command) *instant {
	var now instant
	cmd.Flags().Var(&now, "now", "decide as if it were this time, such as 2026-03-02T12:00:00Z (default: the present, or with -f the latest time in the dump)")
	return &now
}
