package htmlreport

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenure-project/tenure/internal/duration"
)

// measure is one quantity over time: a chart for each run, all on the same scales.
type measure struct {
	ID, Title     string
	Money         bool
	Levels, Times []tick
	Charts        []chart
}

// tick is a label, at a percentage of the way along an axis.
type tick struct {
	At    float64
	Label string
}

type chart struct {
	Name string
	// Line and Bound are paths in a square of 100, with 0 at its top. First is the level at the start, if that is of interest.
	Line, Bound string
	First       string
	// Values, and the Step between them in seconds, are for the pointer's readout.
	Values string
	Step   duration.Value
	Peak   string
}

// Seconds is the Step for the script.
func (c chart) Seconds() float64 { return time.Duration(c.Step).Seconds() }

// curve is a run's samples of one quantity.
type curve []float64

// quantity has a curve, and perhaps a bound, for each run.
type quantity struct {
	curves, bounds []curve
	// first is its value at the start, which a mean may hide.
	first float64
	// grain is the finest step of its axis.
	grain float64
}

func measuresOf(page Page) []measure {
	runs, summary := page.Runs, page.Runs[0].Summary
	nodes := quantity{first: float64(summary.NodesAtStart), grain: 1}
	price := quantity{first: summary.PriceAtStart, grain: 0.01}
	pending := quantity{grain: 0.5}
	for _, run := range runs {
		var n, p, b, w curve
		for _, s := range run.Series {
			n, p, b, w = append(n, s.Nodes), append(p, s.Price), append(b, s.PriceBound), append(w, s.PendingPods)
		}
		nodes.curves, pending.curves = append(nodes.curves, n), append(pending.curves, w)
		price.curves, price.bounds = append(price.curves, p), append(price.bounds, b)
	}
	if runs[0].Incomplete != "" {
		price.bounds = nil
	}
	all := []measure{measure{ID: "nodes", Title: "Nodes"}.drawn(runs, nodes)}
	if peak(price.curves...) > 0 {
		all = append(all, measure{ID: "price", Title: "Cost of an hour", Money: true}.drawn(runs, price))
	}
	if page.Happened {
		return all
	}
	return append(all, measure{ID: "pending", Title: "Pending pods"}.drawn(runs, pending))
}

func peak(curves ...curve) float64 {
	return slices.Max(append(slices.Concat(curves...), 0))
}

// drawn adds the axes and the charts.
func (m measure) drawn(runs []Run, q quantity) measure {
	start, span := runs[0].Start, time.Second
	for _, run := range runs {
		span = max(span, run.End.Sub(start))
	}
	half := 1.0
	if most := max(q.first, peak(q.curves...), peak(q.bounds...)); most > 0 {
		half = math.Ceil(roundUp(most/2)/q.grain-1e-9) * q.grain
	}
	m.Levels = []tick{{0, m.label(2 * half)}, {50, m.label(half)}, {100, m.label(0)}}
	m.Times = timeTicks(start, span)
	for i, run := range runs {
		c := chart{Name: run.Name, Values: strings.Trim(fmt.Sprint(q.curves[i]), "[]"), Peak: m.label(peak(q.curves[i]))}
		step := run.End.Sub(start)
		if len(run.Series) > 1 {
			step = run.Series[1].At.Sub(start)
		}
		stride, end := percent(step, span), percent(run.End.Sub(start), span)
		c.Step, c.Line = duration.Value(step), q.curves[i].path(stride, end, 2*half)
		if q.bounds != nil {
			c.Bound = q.bounds[i].path(stride, end, 2*half)
		}
		if q.first > 0 {
			c.First = curve{q.first}.path(0, end, 2*half)
		}
		m.Charts = append(m.Charts, c)
	}
	return m
}

func (m measure) label(value float64) string {
	switch {
	case !m.Money:
		return decimal(value)
	case value == math.Round(value):
		return "$" + decimal(value)
	default:
		return fmt.Sprintf("$%.2f", value)
	}
}

func decimal(value float64) string {
	return strconv.FormatFloat(math.Round(value*100)/100, 'f', -1, 64)
}

func percent(part, whole time.Duration) float64 { return 100 * part.Seconds() / whole.Seconds() }

// path draws steps, since each sample is the mean over a stretch.
func (c curve) path(stride, end, top float64) string {
	var d strings.Builder
	for i, value := range c {
		if y := decimal(100 - 100*value/top); i == 0 {
			d.WriteString("M0 " + y)
		} else if value != c[i-1] {
			d.WriteString("H" + decimal(float64(i)*stride) + "V" + y)
		}
	}
	return cmp.Or(d.String(), "M0 100") + "H" + decimal(end)
}

// roundUp returns the least round number that is no less than value.
func roundUp(value float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(value)))
	for _, round := range []float64{1, 1.5, 2, 2.5, 3, 4, 5, 6, 8} {
		if round*unit >= value {
			return round * unit
		}
	}
	return 10 * unit
}

// timeTicks labels round times, few enough to fit a telephone's screen.
func timeTicks(start time.Time, span time.Duration) []tick {
	const most, day = 4, duration.Day
	steps := []time.Duration{
		time.Second, 15 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute,
		time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 2 * day, 7 * day, 14 * day, 28 * day, 56 * day,
	}
	step := span/most/day*day + day
	if at := slices.IndexFunc(steps, func(s time.Duration) bool { return span <= most*s }); at >= 0 {
		step = steps[at]
	}
	var ticks []tick
	for at := start.Add(min(step, day) - 1).Truncate(min(step, day)); at.Sub(start) <= span; at = at.Add(step) {
		layout := "15:04"
		if step < time.Minute {
			layout = time.TimeOnly
		} else if at.Equal(at.Truncate(day)) {
			layout = "Jan 2"
		}
		ticks = append(ticks, tick{percent(at.Sub(start), span), at.Format(layout)})
	}
	return ticks
}
