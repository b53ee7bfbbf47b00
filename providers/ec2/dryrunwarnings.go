package ec2

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// dryRunEvery is the time between dry runs. While a warning shows, each Describe repeats them, so that it ends soon after its cause.
const dryRunEvery = 30 * time.Minute

// dryRunLog is what the dry runs of one providerConfig have shown.
//
// A refusal only warns. No dry run is quite the launch, so only a launch's own refusal may stop a pool.
type dryRunLog struct {
	mu  sync.Mutex
	due time.Time
	// warnings are by action. An empty one is for a refusal that a launch has proved wrong, and lasts until the action is allowed.
	warnings map[string]string
}

// dryRunWarnings makes the pool's dry runs if they are due, and tells of those that were refused.
func (p *provider) dryRunWarnings(ctx context.Context, pool providers.Pool, resolved *resolvedConfig, offerings []providers.Offering, instances []awsapi.Instance) []string {
	if !p.dryRuns || !pool.MayLaunch {
		return nil
	}
	log := &p.stateOf(pool).dryRuns
	if !log.isDue() {
		return log.list()
	}
	var inUse []providers.Choice
	for _, instance := range instances {
		inUse = append(inUse, instance.Report().Choice)
	}
	choice, ok := sampleOf(offerings, inUse)
	if !ok {
		return nil
	}
	runs, err := p.dryRun(ctx, pool, resolved, choice)
	if err != nil {
		runs = []dryRun{{err: err}}
	}
	for _, run := range runs {
		if run.err != nil && !run.refused {
			p.session.Log.DebugContext(ctx, "a dry run proved nothing", "pool", pool.Name, "error", run.err)
		}
	}
	log.note(choice, runs)
	return log.list()
}

func (l *dryRunLog) isDue() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !time.Now().Before(l.due)
}

// note leaves the last answer standing for a dry run that proved nothing.
func (l *dryRunLog) note(choice providers.Choice, runs []dryRun) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.warnings == nil {
		l.warnings = map[string]string{}
	}
	l.due = time.Now().Add(dryRunEvery)
	for _, run := range runs {
		earlier, wasRefused := l.warnings[run.action]
		switch {
		case run.err == nil:
			delete(l.warnings, run.action)
		case run.refused && (!wasRefused || earlier != ""):
			l.warnings[run.action] = fmt.Sprintf("launches are likely to fail, since a dry run for %s was refused: %s",
				choice.InstanceType, strings.TrimPrefix(run.err.Error(), providers.ErrMisconfigured.Error()+": "))
		}
		if l.warnings[run.action] != "" {
			l.due = time.Time{}
		}
	}
}

// noteLaunch takes a launch that worked as proof against every refusal. The next dry runs tell which of them have been mended.
func (l *dryRunLog) noteLaunch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for action := range l.warnings {
		l.warnings[action] = ""
	}
}

func (l *dryRunLog) list() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Values(l.warnings)), func(warning string) bool { return warning == "" })
}
