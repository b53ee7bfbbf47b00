package textfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name that name was most likely meant to be, or ""
// when none is close. The order of known does not matter.
func Nearest(name string, known []string) string {
	const longest = 256
	if name == "" || len(name) > longest {
		return ""
	}
	typed := strings.ToLower(name)
	best, least := "", longest
	for _, candidate := range slices.Sorted(slices.Values(known)) {
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(typed, lower)
		near := distance <= max(2, len(typed)/3) && distance < len(typed)
		partOf := min(len(typed), len(lower)) >= 4 && (strings.Contains(lower, typed) || strings.Contains(typed, lower))
		if (near || partOf) && distance < least {
			best, least = candidate, distance
		}
	}
	return best
}

// Suggest ends a message about an unknown name: with the nearest known name if
// one is close, and otherwise with the known names.
func Suggest(name string, known []string) string {
	const most = 20
	if nearest := Nearest(name, known); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(known) == 0 {
		return "there are none to choose from"
	}
	names := slices.Sorted(slices.Values(known))
	if len(names) > most {
		names = append(names[:most], "…")
	}
	return "choose from " + Safe(strings.Join(names, ", "))
}

// Safe makes text fit for one line of a terminal. Whatever could move the
// cursor, start an escape sequence or reorder the line is spelt out, as in \x1b.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unprintable) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if unprintable(r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// SafeLines is Safe for text whose line feeds and tabs are meant.
func SafeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Safe(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n")
}

func unprintable(r rune) bool { return !unicode.IsGraphic(r) }
