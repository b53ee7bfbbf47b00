package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/cmd/tenure/internal/htmlreport"
	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/internal/atomicfile"
	"github.com/tenure-project/tenure/internal/textfile"
)

// reportFile is where the HTML report goes, with links followed.
type reportFile string

// claimReportFile finds out before a long run whether its report could be written. It changes nothing.
func claimReportFile(path string) (reportFile, error) {
	target, err := filepath.EvalSymlinks(path)
	switch {
	case path == "" || path == "-" || os.IsPathSeparator(path[len(path)-1]):
		err = errors.New("give a file's name, such as report.html")
	case errors.Is(err, fs.ErrNotExist):
		target, err = path, nil
	case err == nil:
		err = checkReplaceable(target)
	}
	if err == nil {
		err = checkFolder(filepath.Dir(target))
	}
	return reportFile(target), textfile.FileError(fmt.Sprintf("--report %q", path), err)
}

func checkReplaceable(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is a folder or a device: give a file's name, such as report.html")
	case info.Size() > 0 && !slices.Contains([]string{".html", ".htm"}, strings.ToLower(filepath.Ext(path))):
		// With its value forgotten, the flag takes the scenario's name.
		return errors.New("it would take the place of a file that is no report: give a name that ends in .html")
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

func checkFolder(folder string) error {
	probe, err := os.CreateTemp(folder, ".tenure-*")
	if err != nil {
		return fmt.Errorf("cannot write in %s (%w): give a path in a folder that exists, and that you may write in", folder, errors.Unwrap(err))
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func (f reportFile) write(title string, results []*core.Simulation) error {
	page := htmlreport.Page{Title: title, Version: version()}
	if len(results) > 1 {
		page.Verdict, page.Comparison = verdictOf(results), comparisonOf(results)
	}
	for _, result := range results {
		page.Runs = append(page.Runs, htmlreport.Run{
			Simulation: result, Actions: actionsOf(result), Saving: savingOf(result), Figures: figuresOf(result), Causes: causesOf(result),
		})
	}
	return f.writePage(page)
}

func (f reportFile) writePage(page htmlreport.Page) error {
	var text bytes.Buffer
	err := htmlreport.Write(&text, page)
	if err == nil {
		err = atomicfile.Write(string(f), text.Bytes())
	}
	if err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}
