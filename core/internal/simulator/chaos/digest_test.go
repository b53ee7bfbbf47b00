package chaos

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

func TestDigests(t *testing.T) {
	plugins := builtin(t)
	play := func(name string, s *scenario.Scenario) {
		sum := sha256.New()
		result, err := Play(t.Context(), s, simulator.Options{Plugins: plugins, Trace: func(line string) {
			if fmt.Fprintln(sum, line); *calls {
				fmt.Println(line)
			}
		}})
		require.NoError(t, err)
		fmt.Fprint(sum, report.Transcript(result), result.Warnings, result.Unfinished)
		fmt.Printf("DIGEST %s %x %d\n", name, sum.Sum(nil)[:8], len(result.Broken))
		if *calls {
			fmt.Println(result.Broken)
		}
	}
	files, _ := filepath.Glob(os.Getenv("SCENARIOS"))
	for _, file := range files {
		s, err := scenario.Load(file)
		require.NoError(t, err)
		play(file, s)
	}
	for seed := range uint64(*count) {
		play(fmt.Sprint(*first+seed), Generate(*first+seed))
	}
}
