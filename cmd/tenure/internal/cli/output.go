package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/internal/textfile"
)

// output is the flag -o.
type output struct{ format *string }

func addOutputFlag(cmd *cobra.Command) output {
	return output{addChoiceFlag(cmd, "output", "o", "the form of the result", "table", "json", "yaml")}
}

// print writes a command's result as JSON or YAML, or has render write it for a person.
func (o output) print(w io.Writer, result any, render func(*page)) error {
	if *o.format == "table" {
		p := newPage(w)
		render(p)
		return p.err
	}
	text, err := json.MarshalIndent(result, "", "  ")
	text = append(text, '\n')
	if err == nil && *o.format == "yaml" {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

// colour is the parameter of a terminal's escape sequence.
type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

// page writes text for a person. All that goes through it is made safe for a
// terminal, since names and messages come from the cluster and from plugins.
type page struct {
	out      io.Writer
	coloured bool
	// err is the first failure to write.
	err error
}

func newPage(w io.Writer) *page {
	return &page{out: w, coloured: terminalColumns(w) > 0 && os.Getenv("NO_COLOR") == ""}
}

// terminalColumns is 0 for all but a terminal that understands escape sequences.
func terminalColumns(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	columns, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return cmp.Or(columns, 80)
}

func (p *page) write(line string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.out, strings.TrimRight(line, " ")+"\n")
	}
}

func (p *page) paint(c colour, text string) string {
	if !p.coloured || c == plain {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// linef writes one line.
func (p *page) linef(format string, args ...any) {
	p.write(textfile.Safe(fmt.Sprintf(format, args...)))
}

// say writes a line that is the gist of a result, or nothing for no text.
func (p *page) say(text string) {
	if text != "" {
		p.write(p.paint(bold, textfile.Safe(text)))
	}
}

// headingf starts a section.
func (p *page) headingf(format string, args ...any) {
	p.write("\n" + p.paint(bold, textfile.Safe(fmt.Sprintf(format, args...))))
}

// table writes rows in indented columns. A cell that is a key of colours gets that colour.
func (p *page) table(rows [][]string, colours map[string]colour) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(textfile.Safe(cell)))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			cell = textfile.Safe(cell)
			line.WriteString("  " + p.paint(colours[cell], cell) + strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)))
		}
		p.write(line.String())
	}
}

// rowLimit is how many rows of one kind a table shows, so that 5,000 nodes fit a screen or two.
func rowLimit(all bool) int {
	if all {
		return math.MaxInt
	}
	return 10
}

func printMore(p *page, more string) {
	if more != "" {
		p.linef("  Not shown: %s. --all lists them.", more)
	}
}

// warn writes warnings to standard error.
func warn(cmd *cobra.Command, warnings ...string) {
	p := newPage(cmd.ErrOrStderr())
	for _, warning := range warnings {
		p.write(p.paint(yellow, "warning:") + " " + textfile.Safe(warning))
	}
}

// warn shows warnings beside a table. JSON and YAML carry their own.
func (o output) warn(cmd *cobra.Command, warnings []string) {
	const most = 20
	if *o.format != "table" {
		return
	}
	if more := len(warnings) - most; more > 0 {
		warnings = append(warnings[:most:most], fmt.Sprintf("and %d more, which -o json lists", more))
	}
	warn(cmd, warnings...)
}
