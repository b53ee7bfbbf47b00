package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// table is one stage at one scale.
type table struct {
	title string
	rows  []string
	// runs and values are by subject.
	runs   map[string]int
	values map[[2]string][]float64
}

// summarize prints each figure's median over the runs, with the least and the most.
func summarize(w io.Writer, results []result) error {
	if len(results) == 0 {
		return errors.New("there are no runs to sum up: give a subject, such as e2e/bench/tenure.yaml")
	}
	var tables []*table
	var subjects []string
	for _, r := range results {
		if !slices.Contains(subjects, r.Subject) {
			subjects = append(subjects, r.Subject)
		}
		for _, s := range r.Stages {
			title := fmt.Sprintf("%s, at scale %v", s.Name, r.Scale)
			i := slices.IndexFunc(tables, func(t *table) bool { return t.title == title })
			if i < 0 {
				i, tables = len(tables), append(tables, &table{title: title, runs: map[string]int{}, values: map[[2]string][]float64{}})
			}
			tables[i].add(r.Subject, s.Figures)
		}
	}
	out := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, t := range tables {
		fmt.Fprintf(out, "%s\t%s\n", t.title, strings.Join(subjects, "\t"))
		for _, row := range t.rows {
			fmt.Fprintf(out, "  %s", row)
			for _, subject := range subjects {
				fmt.Fprintf(out, "\t%s", spread(t.values[[2]string{subject, row}], t.runs[subject]))
			}
			fmt.Fprintln(out)
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}

func (t *table) add(subject string, figures []figure) {
	t.runs[subject]++
	next := 0
	for _, f := range figures {
		if i := slices.Index(t.rows, f.Name); i >= 0 {
			next = i
		} else {
			t.rows = slices.Insert(t.rows, next, f.Name)
		}
		next++
		key := [2]string{subject, f.Name}
		t.values[key] = append(t.values[key], f.Value)
	}
}

func spread(values []float64, runs int) string {
	n := len(values)
	switch {
	case runs == 0:
		return "not run"
	case n == 0:
		return "never"
	}
	slices.Sort(values)
	text := rounded((values[(n-1)/2] + values[n/2]) / 2)
	if least, most := rounded(values[0]), rounded(values[n-1]); least != most {
		text += fmt.Sprintf(" (%s to %s)", least, most)
	}
	if n < runs {
		text += fmt.Sprintf(", in %d of %d runs", n, runs)
	}
	return text
}

func rounded(value float64) string {
	if math.Abs(value) >= 100 {
		value = math.Round(value)
	}
	return strconv.FormatFloat(math.Round(value*100)/100, 'f', -1, 64)
}
