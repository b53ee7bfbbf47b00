// Package htmlreport writes simulations, or a cluster's history, as one page that needs no other file and no network.
//
// The charts are SVG from a template, since the chart libraries for Go hold no
// script of their own: their pages load one from a CDN. Only the list of nodes,
// which is too long to draw at once, is left to the page's script.
package htmlreport

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/internal/textfile"
)

// Page is what to show. Its words are the caller's, so that the page and the terminal say the same.
type Page struct {
	Title string
	// Version is that of the program.
	Version string
	// Verdict and Comparison set several runs side by side. The table's first row and column are its headings.
	Verdict    string
	Comparison [][]string
	// Happened means that the one run is a real cluster's history, and no simulation.
	Happened bool
	// Runs has at least one. All have the same start.
	Runs []Run
}

// Run is one simulation.
type Run struct {
	*core.Simulation
	// Actions says what Tenure would do, and Saving what that would save.
	Actions, Saving string
	Figures         []Figure
	// Causes are what holds nodes back at the end.
	Causes []Cause
}

// Figure is one number of a summary. Value and Note make a phrase together.
type Figure struct{ Name, Value, Note string }

// Cause is one kind of blocker.
type Cause struct{ Text, Remedy string }

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// Write writes the page.
func Write(w io.Writer, page Page) error {
	// Parsed here, since no other command should pay for it at its start.
	layout, err := template.New("page").Funcs(template.FuncMap{"text": text, "notable": notable}).Parse(markup)
	if err != nil {
		return err
	}
	content := struct {
		Page
		Policy   string
		Style    template.CSS
		Script   template.JS
		Measures []measure
		Reasons  [][]reason
		Fleets   []fleet
	}{
		Page: page, Style: template.CSS(style), Script: template.JS(script), Measures: measuresOf(page),
		Policy: fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; img-src data:; base-uri 'none'; form-action 'none'", digest(style), digest(script)),
	}
	for _, run := range page.Runs {
		content.Reasons = append(content.Reasons, reasonsOf(run.Simulation))
		content.Fleets = append(content.Fleets, fleetOf(run.Simulation, maxFleetBytes/len(page.Runs)))
	}
	return layout.Execute(w, content)
}

func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// text bounds what comes from a cluster or a plugin, and spells out the characters that would hide or reorder others.
func text(raw string) string {
	const most = 400
	safe := []rune(textfile.Safe(strings.Join(strings.Fields(raw), " ")))
	if len(safe) > most {
		safe = append(safe[:most], '…')
	}
	return string(safe)
}
