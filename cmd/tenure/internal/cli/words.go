package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/tenure-project/tenure/internal/duration"
)

// count writes "1 node" or "3 nodes".
func count(n int, noun string) string { return fmt.Sprint(n, " ", plural(n, noun)) }

func plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

const howToGetPrices = "Give the pools spec.prices, or on AWS give --catalog the file that `tenure catalog` writes."

func money(amount float64) string { return dollars("%.2f", amount) }

// monthly turns the price of an hour into that of a month.
func monthly(hourly float64) string {
	const hoursAMonth = 365 * 24 / 12
	return "about " + dollars("%.0f", hourly*hoursAMonth) + " a month"
}

// dollars sets the thousands apart.
func dollars(format string, amount float64) string {
	return "$" + message.NewPrinter(language.English).Sprintf(format, amount)
}

// prefixed is nothing for no text.
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// relative writes a time as a person thinks of it, and nothing for none.
func relative(at, now time.Time) string {
	switch d := at.Sub(now).Round(time.Second); {
	case at.IsZero():
		return ""
	case d > 0:
		return "in " + duration.Approximate(d)
	case d < 0:
		return duration.Approximate(d.Abs()) + " ago"
	default:
		return "now"
	}
}

// commonestFirst lists the keys by falling size, then by name.
func commonestFirst[T any](groups map[string][]T) []string {
	return slices.SortedFunc(maps.Keys(groups), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(groups[b]), len(groups[a])), cmp.Compare(a, b))
	})
}

// few names the first of many.
func few(names []string) string {
	shown, more := capped(names, 3)
	return strings.Join(shown, ", ") + prefixed(" and ", more)
}

// capped returns the first rows, and a note of how many more there are if there are any.
func capped[T any](rows []T, limit int) ([]T, string) {
	if len(rows) <= limit {
		return rows, ""
	}
	return rows[:limit], fmt.Sprintf("%d more", len(rows)-limit)
}

func timestamp(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}

func secondsText(seconds *int64) string {
	if seconds == nil {
		return ""
	}
	return duration.Format(time.Duration(*seconds) * time.Second)
}

// when gives a time exactly, and as a person thinks of it.
func when(at, now time.Time) string {
	if at.IsZero() {
		return ""
	}
	return fmt.Sprintf("%s (%s)", timestamp(at), relative(at, now))
}
