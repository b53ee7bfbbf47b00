package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tenure-project/tenure/core"
)

func newStatusCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [POOL]",
		Short: "Show each pool at a glance: size, price, what is blocked, and when a roll will end",
		Long: `Show each pool at a glance: its size and price, the budget in use, what is under
way, due or blocked and by what, a roll's progress and likely end, and any fault.
It says if no controller is running, and if a pool is paused or only observes.

A roll is any run of retirements for expiry, drift, maintenance or tenure retire.
Its likely end comes from the pace so far, the budgets with their windows and
intervals, a pause, and the hour that a new image waits after the first round.

It shows what the controller has stored, so it needs no plugin files and no cloud
credentials. It reads pools, Tenures, Nodes and leases, and changes nothing.`,
		Example: `  # When will the roll end?
  tenure status

  # One pool, with every node that is due. Add --watch to follow it
  tenure status general --all

  # Why is this node still here?
  tenure explain ip-10-0-1-7`,
	}
	source, out := addSourceFlags(cmd, g), addOutputFlag(cmd)
	all := cmd.Flags().Bool("all", false, "list every node that is under way or due, however many there are")
	watch := cmd.Flags().BoolP("watch", "w", false, "keep showing it as it changes, until interrupted")
	cmd.MarkFlagsMutuallyExclusive("watch", "filename")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 1 || slices.Contains(args, "") {
			return errors.New("give one pool's name, or none for every pool")
		}
		if cmd.Flags().Changed("now") && !cmd.Flags().Changed("filename") {
			return errors.New("--now is for a dump: add -f, or leave it out")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		pool := strings.Join(args, "")
		if *watch {
			config, err := g.restConfig()
			if err != nil {
				return err
			}
			return core.WatchStatus(cmd.Context(), config, pool, (&statusScreen{out: cmd.OutOrStdout(), output: out, all: *all}).show)
		}
		status, err := readStatus(cmd, source, pool)
		if err != nil {
			return err
		}
		defer out.warn(cmd, status.Warnings)
		return out.print(cmd.OutOrStdout(), status, func(p *page) { printStatus(p, status, *all) })
	}
	return cmd
}

func readStatus(cmd *cobra.Command, source source, pool string) (*core.Status, error) {
	config, err := source.cluster()
	if err != nil {
		return nil, err
	}
	if config != nil {
		config.Timeout = requestTimeout
		return core.ReadStatus(cmd.Context(), config, pool)
	}
	snapshot, err := source.read(cmd)
	if err != nil {
		return nil, err
	}
	return core.StatusOf(snapshot, pool)
}

// statusScreen draws over itself on a terminal. Anywhere else, it adds a status whenever more than the time has changed.
type statusScreen struct {
	out    io.Writer
	output output
	all    bool
	last   []byte
}

func (s *statusScreen) show(status *core.Status) error {
	render := func(p *page) {
		printStatus(p, status, s.all)
		for _, warning := range status.Warnings {
			p.linef("warning: %s", warning)
		}
	}
	if *s.output.format == "table" && terminalColumns(s.out) > 0 {
		return s.redraw(render)
	}
	gist, err := json.Marshal(timeless(*status))
	if err != nil || bytes.Equal(gist, s.last) {
		return err
	}
	if separator := map[string]string{"table": "\n", "yaml": "---\n"}[*s.output.format]; s.last != nil {
		fmt.Fprint(s.out, separator)
	}
	s.last = gist
	return s.output.print(s.out, status, render)
}

// timeless leaves out what changes with the clock alone.
func timeless(status core.Status) core.Status {
	if status.Now = (time.Time{}); status.Controller != nil && status.Controller.Running {
		status.Controller = &core.Controller{Running: true}
	}
	status.Pools = slices.Clone(status.Pools)
	for i, pool := range status.Pools {
		if pool.Pause != nil {
			// Until the controller has stored a pause, it is taken to begin now.
			status.Pools[i].Pause = pool.Pause.DeepCopy()
			status.Pools[i].Pause.Since.Reset()
		}
	}
	return status
}

// redraw cuts what does not fit, since the top would otherwise scroll away.
func (s *statusScreen) redraw(render func(*page)) error {
	const home, clearLine, clearRest = "\x1b[H", "\x1b[K", "\x1b[J"
	var text strings.Builder
	p := newPage(s.out)
	p.out = &text
	render(p)
	columns, rows := terminalColumns(s.out), 0
	if file, ok := s.out.(*os.File); ok {
		_, rows, _ = term.GetSize(int(file.Fd())) // With no size, nothing is cut.
	}
	var screen strings.Builder
	used := 0
	for line := range strings.Lines(text.String()) {
		if used += 1 + len(line)/columns; rows > 0 && used > rows-2 {
			screen.WriteString("... more than fits: give a pool's name, or leave out --watch" + clearLine + "\n")
			break
		}
		screen.WriteString(strings.TrimSuffix(line, "\n") + clearLine + "\n")
	}
	_, err := io.WriteString(s.out, home+screen.String()+clearRest)
	return err
}
