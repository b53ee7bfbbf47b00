package simulator

import (
	"context"

	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/badinput"
)

// asWritten names a scenario's own settings among its alternatives.
const asWritten = "as written"

// Compare plays a scenario as it is written, and then under each of its alternatives.
func Compare(ctx context.Context, s *scenario.Scenario, options Options) ([]*report.Result, error) {
	if _, err := prepare(ctx, s, options); err != nil {
		return nil, err
	}
	if len(s.Alternatives) == 0 {
		return nil, badinput.Errorf("%s: alternatives: there are none to compare: list some, each with a name and its changes to the pools", s.Source)
	}
	runs, names := []*scenario.Scenario{s}, []string{asWritten}
	for _, alternative := range s.Alternatives {
		changed, err := s.With(alternative)
		if err == nil {
			_, err = prepare(ctx, changed, options)
		}
		if err != nil {
			return nil, err
		}
		runs, names = append(runs, changed), append(names, alternative.Name)
	}
	var results []*report.Result
	for i, run := range runs {
		each := options
		if options.Progress != nil {
			each.Progress = func(done float64) { options.Progress((float64(i) + done) / float64(len(runs))) }
		}
		result, err := Run(ctx, run, each)
		if err != nil {
			return nil, err
		}
		result.Name, results = names[i], append(results, result)
	}
	return results, nil
}
