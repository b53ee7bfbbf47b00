package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/manifest"
	"github.com/tenure-project/tenure/internal/textfile"
)

func newHistoryCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [NODE | POD | WORKLOAD | POOL]",
		Short: "Show what happened, why a pod moved, and what it all cost",
		Long: fmt.Sprintf(`Show what Tenure did: each node that it retired or launched, why, who asked,
which pods it moved, what replaced the node, and what the pools cost.

With no name, it shows the last day of the whole cluster. With a name, it shows
all that is on record of that node, pod, workload or pool. For a pod that has
moved, give the old pod's name or the new one's. Times are in UTC.

The controller keeps %s of history, in %s at most.`, duration.Format(core.DefaultHistoryRetention), textfile.Size(core.MaxHistoryBytes)),
		Example: `  # What happened last night?
  tenure history

  # Why did this pod restart? Why did this Deployment's pods move?
  tenure history pod/web-7d4b9c-x2x5q -n shop
  tenure history deployment/web -n shop

  # What happened around 02:00?
  tenure history --since 01:45 --until 02:15

  # What did last week cost? The report is a page with charts.
  tenure history --since 7d --report report.html`,
		Args: cobra.MaximumNArgs(1),
	}
	var query core.HistoryQuery
	flags := cmd.Flags()
	flags.StringVarP(&query.Namespace, "namespace", "n", "", "show only the pods of this `namespace` (default: all)")
	since := flags.String("since", "", "start at this `time`: 7d (ago), 02:00, 2026-03-02 or 2026-03-02T02:00:00+01:00 (default: 1d, or with a name, all)")
	until := flags.String("until", "", "end at this `time`, in the same forms (default: now)")
	all := flags.Bool("all", false, "list every node and pod, and not only the latest")
	reportPath := flags.String("report", "", "also write an HTML page with charts to this `file`")
	files := flags.StringArrayP("filename", "f", nil, "read the output of kubectl get tenurehistories,tenures -o json from this `file`, and not the cluster")
	out := addOutputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) > 0 {
			query.Name = args[0]
		}
		var report reportFile
		if flags.Changed("report") {
			if report, err = claimReportFile(*reportPath); err != nil {
				return err
			}
		}
		records, err := readRecords(cmd, g, *files, query)
		if err != nil {
			return err
		}
		now := time.Now().UTC().Truncate(time.Second)
		if len(*files) > 0 && len(records.Pages) > 0 {
			now = lastWritten(records.Pages)
		}
		if query.From, query.Until, err = periodOf(*since, *until, now); err != nil {
			return err
		}
		if query.From.IsZero() && query.Name == "" {
			query.From = cmp.Or(query.Until, now).Add(-duration.Day)
		}
		past, drawn := core.ReadHistory(records, query, now)
		if report != "" && drawn == nil {
			return badinput.Errorf("--report draws the cluster or one pool: leave out the name and --namespace, or give a pool's name")
		} else if report != "" {
			err = report.writeHistory(cmp.Or(query.Name, "the cluster"), past, drawn)
		}
		defer out.warn(cmd, past.Warnings)
		return errors.Join(err, out.print(cmd.OutOrStdout(), past, func(p *page) {
			if drawn != nil {
				printOverview(p, past, query, *all)
			} else {
				printStories(p, past, query, *all)
			}
		}))
	}
	return cmd
}

// explainGone shows the history of a node that is not in the cluster. It returns unknown if there is none.
func explainGone(cmd *cobra.Command, g *globals, files []string, out output, node string, now time.Time, unknown error) error {
	query := core.HistoryQuery{Name: "node/" + node}
	records, err := readRecords(cmd, g, files, query)
	if err != nil {
		return errors.Join(unknown, fmt.Errorf("its history cannot be read: %w", err))
	}
	past, _ := core.ReadHistory(records, query, now)
	if len(past.Retirements)+len(past.Launches) == 0 {
		return unknown
	}
	defer out.warn(cmd, past.Warnings)
	return out.print(cmd.OutOrStdout(), past, func(p *page) {
		p.say("Node " + node + " is no longer in the cluster.")
		printStories(p, past, query, false)
	})
}

// readRecords reads the files, or the cluster if there are none.
func readRecords(cmd *cobra.Command, g *globals, files []string, query core.HistoryQuery) (records core.Records, err error) {
	name := path.Base(query.Name)
	visit := func(object manifest.Object) error {
		switch ours := object.Group() == v1alpha1.GroupVersion.Group; {
		case ours && object.Kind == "TenureHistory":
			return appendDecoded(&records.Pages, object)
		case ours && object.Kind == "Tenure":
			return appendDecoded(&records.Tenures, object)
		case object.Kind == "Pod" && object.Name == name:
			return appendDecoded(&records.Pods, object)
		default:
			return nil
		}
	}
	if len(files) > 0 {
		return records, walkFiles(cmd, files, visit)
	}
	api, err := g.client()
	if err != nil {
		return records, err
	}
	if _, err := listPools(cmd.Context(), api); err != nil {
		return records, err
	}
	if config, err := g.restConfig(); err == nil {
		records.Controller = core.ReadController(cmd.Context(), config)
	}
	err = g.walkCluster(cmd.Context(), visit, v1alpha1.GroupVersion.WithResource("tenures"), v1alpha1.GroupVersion.WithResource("tenurehistories"))
	if err != nil || query.Name == "" {
		return records, err
	}
	var pods corev1.PodList
	// Without the right to list pods, a new pod's workload is told from its name.
	if err := api.List(cmd.Context(), &pods, client.InNamespace(query.Namespace), client.MatchingFields{"metadata.name": name}); err != nil && !apierrors.IsForbidden(err) {
		return records, err
	}
	records.Pods = pods.Items
	return records, nil
}

func appendDecoded[T any](list *[]T, object manifest.Object) error {
	var decoded T
	if err := json.Unmarshal(object.JSON, &decoded); err != nil {
		return badinput.In(object.String(), textfile.JSONError(err))
	}
	*list = append(*list, decoded)
	return nil
}

// lastWritten is a file's own time, after which it shows nothing.
func lastWritten(pages []v1alpha1.TenureHistory) (last time.Time) {
	for _, page := range pages {
		if page.Until.After(last) {
			last = page.Until.UTC()
		}
	}
	return last
}

// periodOf reads --since and --until. Each is zero if it is not given.
func periodOf(since, until string, now time.Time) (from, to time.Time, err error) {
	if from, err = pastTime("--since", since, now); err != nil {
		return from, to, err
	}
	if to, err = pastTime("--until", until, now); err != nil {
		return from, to, err
	}
	// At 02:05, "--since 01:45 --until 02:15" means today.
	if _, err := time.Parse(clockLayout, until); err == nil && !to.After(from) {
		to = to.Add(duration.Day)
	}
	if from.After(cmp.Or(to, now)) {
		return from, to, badinput.Errorf("--since is %s, which is after %s: give an earlier time", timestamp(from), timestamp(cmp.Or(to, now)))
	}
	return from, to, nil
}

const clockLayout = "15:04"

// pastTime takes a time of day as the last time that the clock showed it.
func pastTime(flag, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at.UTC(), nil
		}
	}
	if clock, err := time.Parse(clockLayout, text); err == nil {
		at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), 0, 0, time.UTC)
		if at.After(now) {
			at = at.Add(-duration.Day)
		}
		return at, nil
	}
	ago, err := duration.Parse(text)
	if err != nil {
		return time.Time{}, badinput.Errorf("%s is %.40q: give a duration such as 7d, a time of day in UTC such as 02:00, a day such as 2026-03-02, or a time such as 2026-03-02T02:00:00+01:00", flag, text)
	}
	return now.Add(-ago), nil
}
