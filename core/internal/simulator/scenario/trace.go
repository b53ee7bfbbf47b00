package scenario

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/textfile"
)

const (
	maxTraceSize = 64 << 20
	maxTraceRows = 1_000_000
	// headerWithin is how many lines of titles and notes may come before the header.
	headerWithin = 20
)

// Row is one line of a trace: a new size, or a run of a job.
type Row struct {
	// At is the time since the start.
	At       time.Duration
	Replicas int
	// RunFor is zero where the workload's own holds.
	RunFor time.Duration
}

func loadTrace(path string) ([]Row, error) {
	text, err := textfile.Read(path, maxTraceSize)
	if err != nil {
		return nil, err
	}
	rows, err := parseTrace(text)
	return rows, badinput.In(path, err)
}

// columns are the places of a trace's columns; -1 for one that is absent. count is how many there are.
type columns struct{ at, replicas, runFor, count int }

func columnsOf(header []string) (columns, bool) {
	find := func(name string) int {
		return slices.IndexFunc(header, func(cell string) bool {
			return strings.EqualFold(strings.NewReplacer(" ", "", "_", "", "-", "").Replace(strings.TrimSpace(cell)), name)
		})
	}
	found := columns{find("at"), find("replicas"), find("runFor"), len(header)}
	return found, found.at >= 0 && found.replicas >= 0
}

// openTrace reads up to the header, which also tells the separator.
func openTrace(text []byte) (*csv.Reader, columns, error) {
	for _, separator := range ",;\t|" {
		reader := csv.NewReader(bytes.NewReader(text))
		reader.Comma, reader.Comment, reader.FieldsPerRecord, reader.LazyQuotes = separator, '#', -1, true
		reader.TrimLeadingSpace = separator != '\t'
		for range headerWithin {
			header, err := reader.Read()
			if err != nil {
				break
			}
			if found, ok := columnsOf(header); ok {
				return reader, found, nil
			}
		}
	}
	first, _, _ := bytes.Cut(bytes.TrimSpace(text), []byte("\n"))
	return nil, columns{}, fmt.Errorf("there is no header with the columns at and replicas (and for a job perhaps runFor): the first line is %.80q", first)
}

// parseTrace returns the rows in order of time. Timestamps are moved so that the earliest is the start.
func parseTrace(text []byte) ([]Row, error) {
	reader, columns, err := openTrace(text)
	if err != nil {
		return nil, err
	}
	var rows []Row
	var clock traceClock
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(strings.Join(record, "")) == "" {
			continue
		}
		row, err := columns.read(record, &clock)
		if err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		if rows = append(rows, row); len(rows) > maxTraceRows {
			return nil, fmt.Errorf("it has more rows than the limit of %d", maxTraceRows)
		}
	}
	if len(rows) == 0 {
		return nil, errors.New("it has a header but no rows")
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.At, b.At) })
	if earliest := rows[0].At; !clock.first.IsZero() {
		for i := range rows {
			rows[i].At -= earliest
		}
	}
	return rows, nil
}

var grouped = regexp.MustCompile(`\.\d{3}$`)

func (c columns) read(record []string, clock *traceClock) (row Row, err error) {
	cell := func(at int) string {
		if at < 0 || at >= len(record) {
			return ""
		}
		return strings.TrimSpace(record[at])
	}
	if len(record) > c.count && strings.TrimSpace(strings.Join(record[c.count:], "")) != "" {
		return Row{}, errors.New("it has more cells than the header: write numbers with no separators")
	}
	if row.At, err = clock.read(cell(c.at)); err != nil {
		return Row{}, fmt.Errorf("at: %w", err)
	}
	// A spreadsheet writes 3 as 3.0, and a metrics server 1200 as 1.2e+03; but 1.000 may be a thousand.
	count, err := strconv.ParseFloat(cell(c.replicas), 64)
	if row.Replicas = int(count); err != nil || count != float64(row.Replicas) || count < 0 || count > MaxPods || grouped.MatchString(cell(c.replicas)) {
		return Row{}, fmt.Errorf("replicas: %.40q is not a count: give a whole number from 0 to %d, with no separators", cell(c.replicas), MaxPods)
	}
	if text := cell(c.runFor); text != "" {
		if row.RunFor, err = traceDuration(text); err != nil {
			return Row{}, fmt.Errorf("runFor: %w", err)
		}
	}
	return row, nil
}

func traceDuration(text string) (time.Duration, error) {
	length, err := duration.Parse(text)
	if err == nil && (length < 0 || length > MaxDuration) {
		err = fmt.Errorf("%.40s is out of range: give 0 to %s", text, duration.Format(MaxDuration))
	}
	return length, err
}

// traceClock reads a column that holds either offsets or timestamps.
type traceClock struct {
	offsets bool
	first   time.Time
}

var timestampLayouts = []string{
	time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05", time.DateTime, "2006-01-02 15:04", time.DateOnly, "2006/01/02 15:04:05",
}

func (c *traceClock) read(text string) (time.Duration, error) {
	errMixed := errors.New("the column mixes timestamps with times since the start: use one or the other")
	for _, layout := range timestampLayouts {
		at, err := time.Parse(layout, text)
		if err != nil || at.IsZero() {
			continue
		}
		if c.first = cmp.Or(c.first, at); c.offsets {
			return 0, errMixed
		}
		if at.Sub(c.first).Abs() > MaxDuration {
			return 0, fmt.Errorf("%s is more than the limit of %s from the first row", text, duration.Format(MaxDuration))
		}
		return at.Sub(c.first), nil
	}
	offset, err := traceDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%w; or give a timestamp such as 2026-03-02 14:00:00", err)
	}
	if c.offsets = true; !c.first.IsZero() {
		return 0, errMixed
	}
	return offset, nil
}
