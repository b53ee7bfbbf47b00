package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/duration"
)

func newRetireCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retire (NODE... | -l SELECTOR | --pool POOL)",
		Short: "Ask for nodes to be replaced or rebooted, or call that off",
		Long: `Ask the controller to retire nodes, by annotating those that exist now.

  Graceful   waits for the budget and for every pod that blocks, and has no deadline
  Eventual   waits for the budget, then gives the pods the pool's grace period
  Forceful   waits for nothing, and ends the node a grace period from now

With --by, the nodes go gently from now on, and each is forced only when the date needs it.
The command says at once what stands in the way. It plans as tenure plan does, so give it
the controller's --config and --cluster-name.

--cancel withdraws the requests. For a node given by name, it calls off a retirement
whatever its reason, until the instance is told to terminate.`,
		Example: `  tenure retire ip-10-0-1-7
  tenure retire ip-10-0-1-7 --mode Eventual
  tenure retire ip-10-0-1-7 --cancel

  # Could this pool be replaced gently within three days?
  tenure retire --pool general --by 3d --dry-run -f cluster.json -f pool.yaml`,
	}
	r := &retireCommand{cmd: cmd, globals: g, planning: addPlanningFlags(cmd, g), out: addOutputFlag(cmd)}
	r.mode = addChoiceFlag(cmd, "mode", "", "how much to wait for", string(v1alpha1.Graceful), string(v1alpha1.Eventual), string(v1alpha1.Forceful))
	flags := cmd.Flags()
	flags.StringArrayVarP(&r.selectors, "selector", "l", nil, "the nodes that match this label `selector`, such as team=web")
	flags.StringArrayVar(&r.pools, "pool", nil, "the nodes of the pool of this `name`")
	flags.StringVar(&r.by, "by", "", "be done by this `time`: RFC 3339, a day (its start, in UTC), or a duration such as 3d")
	flags.BoolVar(&r.reboot, "reboot", false, "drain and reboot the nodes, and keep them in service")
	flags.StringVar(&r.keep, "keep", "", "keep each drained instance, cordoned, for this `duration`, up to 7d; 0 keeps none, and ends a keep")
	flags.BoolVar(&r.force, "force", false, "go ahead although nodes would be forced at once or not kept, or a pool is not valid")
	flags.BoolVar(&r.dryRun, "dry-run", false, "say what would happen, and change nothing")
	flags.BoolVar(&r.all, "all", false, "list every selected node in the table, however many there are")
	flags.BoolVar(&r.cancel, "cancel", false, "call the retirements off")
	for _, other := range []string{"mode", "by", "reboot", "keep", "force", "filename", "now", "output"} {
		cmd.MarkFlagsMutuallyExclusive("cancel", other)
	}
	cmd.MarkFlagsMutuallyExclusive("reboot", "keep")
	cmd.Args = func(_ *cobra.Command, args []string) error { return r.readFlags(args) }
	cmd.RunE = func(*cobra.Command, []string) error {
		switch {
		case r.cancel:
			return r.cancelAll()
		case r.request.Roll || r.dryRun || r.request.Keep != nil || flags.Changed("output"):
			return r.planning.with(cmd, r.roll)
		default:
			// One node needs no plan, and so no right to read the whole cluster.
			return r.requestOne()
		}
	}
	return cmd
}

// retireCommand holds the flags, and what readFlags makes of them.
type retireCommand struct {
	cmd      *cobra.Command
	globals  *globals
	planning planning
	out      output

	mode                               *string
	selectors, pools                   []string
	by, keep                           string
	reboot, force, dryRun, all, cancel bool

	selection core.Selection
	request   core.Request
}

func (r *retireCommand) readFlags(args []string) (err error) {
	if r.selection, err = readSelection(args, r.pools, r.selectors); err != nil {
		return err
	}
	flags := r.cmd.Flags()
	if !r.dryRun && (flags.Changed("filename") || flags.Changed("now")) {
		return errors.New("-f and --now only show what would happen: add --dry-run")
	}
	r.request = core.Request{Mode: v1alpha1.Mode(*r.mode), Reboot: r.reboot, Roll: len(r.selection.Names) != 1 || r.reboot || flags.Changed("by")}
	if flags.Changed("by") {
		if r.request.Mode == v1alpha1.Forceful {
			return errors.New("--mode Forceful waits for no date: leave out --mode or --by")
		}
		// A dump's time is known only once it has been read.
		if !flags.Changed("filename") || flags.Changed("now") {
			if err := r.readDate(r.planning.source.now()); err != nil {
				return err
			}
		}
	}
	if flags.Changed("keep") {
		keep, err := v1alpha1.ParseKeep(r.keep)
		if err != nil {
			return fmt.Errorf("--keep: %w", err)
		}
		r.request.Keep = &keep
	}
	return nil
}

func (r *retireCommand) readDate(now time.Time) (err error) {
	r.request.By, err = core.ParseDate(r.by, now)
	return badinput.In("--by", err)
}

// readSelection refuses what an unset shell variable leaves behind, which would otherwise widen the selection.
func readSelection(args, pools, selectors []string) (selection core.Selection, err error) {
	switch {
	case (len(args) > 0) == (len(pools)+len(selectors) > 0):
		return selection, errors.New("give either the names of nodes, or -l, --pool or both")
	case len(pools) > 1:
		return selection, errors.New("--pool takes one pool: run the command for each")
	case len(pools) == 1 && pools[0] == "":
		return selection, errors.New("--pool is empty: give a pool's name")
	case len(pools) == 1:
		selection.Pool = pools[0]
	}
	for _, arg := range args {
		if nodeName(arg) == "" {
			return selection, errors.New("a node's name is empty")
		}
		selection.Names = append(selection.Names, nodeName(arg))
	}
	slices.Sort(selection.Names)
	selection.Names = slices.Compact(selection.Names)
	for _, text := range selectors {
		requirements, err := labels.ParseToRequirements(text)
		if err != nil {
			return selection, fmt.Errorf("-l: %w: write it like team=web,tier!=db", err)
		} else if len(requirements) == 0 {
			return selection, errors.New("-l is empty, and would select every node: write it like team=web")
		}
		if selection.Labels == nil {
			selection.Labels = labels.NewSelector()
		}
		selection.Labels = selection.Labels.Add(requirements...)
	}
	return selection, nil
}

// roll plans the request, and makes it unless it is refused.
func (r *retireCommand) roll(snapshot *core.Snapshot, options core.PlanOptions) error {
	if now, _ := snapshot.Time(); r.request.By.IsZero() && r.cmd.Flags().Changed("by") {
		if err := r.readDate(now); err != nil {
			return err
		}
	}
	if !r.dryRun {
		r.sign()
	}
	roll, err := core.PlanRoll(r.cmd.Context(), snapshot, r.selection, r.request, options)
	if err != nil {
		return err
	}
	refusal := r.refusal(roll)
	if refusal == nil && !r.dryRun {
		if err := r.annotateAll(roll.Nodes); err != nil {
			return err
		}
	}
	defer r.out.warn(r.cmd, roll.Warnings)
	if refusal != nil && *r.out.format == "table" {
		return refusal
	}
	return cmp.Or(r.out.print(r.cmd.OutOrStdout(), roll, func(p *page) { r.printRoll(p, roll) }), refusal)
}

// refusal keeps a slip, such as 3m for 3d, from forcing a whole fleet.
func (r *retireCommand) refusal(roll *core.Roll) error {
	const nothing = "nothing was changed: "
	switch {
	case r.force:
		return nil
	case roll.Faults != nil:
		return badinput.Errorf(nothing+"the request cannot be planned, and --force would make it unseen: %w", roll.Faults)
	case roll.NeedsSeconds > 0:
		return badinput.Errorf(nothing+"%s Give a later --by, raise the budget, or add --force", tooNear(roll))
	case len(roll.NotKept) > 0:
		return badinput.Errorf(nothing+"%s. Add --force to have what cannot be kept terminated as usual", few(roll.NotKept))
	case r.request.Mode == v1alpha1.Forceful && len(roll.Nodes) > 1:
		return badinput.Errorf(nothing+"Forceful waits for no budget, so all %d nodes would be drained at once. Give --by instead, or add --force", len(roll.Nodes))
	default:
		return nil
	}
}

func tooNear(roll *core.Roll) string {
	return fmt.Sprintf("%s is so near that nodes are forced at once. The rounds for %s, of at least a grace period each, need more than %s.",
		when(roll.By, roll.Now), count(len(roll.Nodes), "node"), duration.Format(time.Duration(roll.NeedsSeconds)*time.Second))
}

func (r *retireCommand) printRoll(p *page, roll *core.Roll) {
	asked, done := "Asked", "replaced"
	if r.dryRun {
		asked = "Would ask"
	}
	if r.reboot {
		done = "rebooted"
	}
	p.say(fmt.Sprintf("%s for %s to be %s, %s%s.", asked, count(len(roll.Nodes), "node"), done, r.request.Mode, prefixed(", by ", when(roll.By, roll.Now))))
	printKeeps(p, r.request, roll)
	p.linef("%s", r.outlook(roll))
	if gates := gatesCutShort(roll); len(gates) > 0 {
		p.say(fmt.Sprintf("It may cut %s short: %s. A forced node gives its gates half a grace period before the drain.", count(len(gates), "gate"), strings.Join(gates, ", ")))
	}
	printRollEnds(p, roll)
	p.write("")

	// The nodes that need attention come first, so that the limit on rows does not hide them.
	nodes := slices.Clone(roll.Nodes)
	slices.SortStableFunc(nodes, func(a, b core.RollNode) int { return min(1, len(b.BlockedBy)) - min(1, len(a.BlockedBy)) })
	rows := [][]string{{"NODE", "POOL", "FORCED", "NOW"}}
	var blocked blockages
	for _, node := range nodes {
		forced := cmp.Or(relative(node.ForcedAt, roll.Now), "-")
		if r.request.Mode == v1alpha1.Forceful || !node.ForcedAt.IsZero() && node.ForcedAt.Before(roll.Now) {
			forced = "now"
		}
		rows = append(rows, []string{node.Name, cmp.Or(node.Pool, "-"), forced, standing(node)})
		for _, b := range node.BlockedBy {
			blocked = append(blocked, blockage{node.Name, b.Kind, b.Name, b.Remedy})
		}
	}
	shown, more := capped(rows[1:], rowLimit(r.all))
	p.table(append(rows[:1:1], shown...), nil)
	printMore(p, more)
	printCauses(p, "What stands in the way", blocked.causes())
}

// outlook says in a sentence whether the request can be met gently.
func (r *retireCommand) outlook(roll *core.Roll) string {
	blocked := 0
	for _, node := range roll.Nodes {
		blocked += min(1, len(node.BlockedBy))
	}
	switch dated := !roll.By.IsZero(); {
	case r.request.Mode == v1alpha1.Forceful:
		return "Forceful waits for no budget and no pod."
	case roll.NeedsSeconds > 0:
		return "The date cannot be met gently: " + tooNear(roll)
	case blocked > 0 && dated:
		return fmt.Sprintf("The date cannot be met gently as things stand, because of what holds %s.", count(blocked, "node"))
	case blocked > 0:
		return fmt.Sprintf("%s cannot go as things stand.", count(blocked, "node"))
	case len(gatesCutShort(roll)) > 0:
		return "The date cannot be met gently if the gates take as long as their timeouts allow."
	case roll.Gentle && dated:
		return "The date can be met gently as things stand. A node is forced only if it is still there when its round comes."
	case roll.Gentle:
		return "Nothing stands in the way."
	default:
		return "No pod or policy stands in the way, but a node goes only once a pool that enforces holds it."
	}
}

func gatesCutShort(roll *core.Roll) (names []string) {
	for _, node := range roll.Nodes {
		names = append(names, node.GatesCutShort...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func standing(node core.RollNode) string {
	var whys []string
	for _, b := range node.BlockedBy {
		whys = append(whys, strings.TrimSpace(b.Kind+" "+b.Name)+": "+b.Why)
	}
	switch first, more := capped(whys, 1); {
	case len(whys) > 0:
		return first[0] + prefixed("; and ", more)
	case node.Pool == "":
		return "is in no pool"
	case !node.KeptUntil.IsZero():
		return "is kept until " + timestamp(node.KeptUntil)
	case node.Decision == v1alpha1.Start:
		return "starts"
	case node.Decision == v1alpha1.InProgress:
		return "is under way"
	default:
		return "waits its turn"
	}
}
