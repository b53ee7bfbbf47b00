//go:build e2e

// Package report tests the page of tenure simulate --report in Chromium.
package report

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/process"
)

func TestMain(m *testing.M) { harness.Main(m) }

func startBrowser(t *testing.T) *rod.Browser {
	// Given no program, the launcher would download one.
	program, err := process.Find("chromium")
	require.NoError(t, err)
	chromium := launcher.New().Bin(program).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").Set("host-resolver-rules", "MAP * ~NOTFOUND")
	address, err := chromium.Launch()
	require.NoError(t, err)
	t.Cleanup(chromium.Cleanup)
	t.Cleanup(chromium.Kill)
	browser := rod.New().NoDefaultDevice().ControlURL(address)
	require.NoError(t, browser.Connect())
	return browser
}

// simulate returns the path of the report, and what -o json printed in the same run.
func simulate[T any](t *testing.T, args ...string) (path string, result T) {
	path = filepath.Join(t.TempDir(), "report.html")
	cmd := exec.CommandContext(t.Context(), harness.Binary(t), append([]string{"simulate", "--report", path, "-o", "json"}, args...)...)
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir(), "AWS_EC2_METADATA_DISABLED=true"}, t.Output()
	output, err := cmd.Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(output, &result))
	return path, result
}

func write(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// tab is an open report. Its Must methods fail the test.
type tab struct {
	*rod.Page
	mu         sync.Mutex
	complaints []string
}

// open loads a report. The test fails if, by its end, the page has asked for anything or written to the console.
func open(t *testing.T, browser *rod.Browser, path string) *tab {
	page, err := browser.Page(proto.TargetCreateTarget{})
	require.NoError(t, err)
	p := &tab{Page: page.Timeout(2 * time.Minute).WithPanic(func(failure any) { require.FailNow(t, "in the browser", "%v", failure) })}
	address := "file://" + path
	go p.EachEvent(
		func(e *proto.NetworkRequestWillBeSent) {
			if e.Request.URL != address {
				p.complain("request for " + e.Request.URL)
			}
		},
		func(e *proto.LogEntryAdded) { p.complain(e.Entry.Text) },
		func(e *proto.RuntimeConsoleAPICalled) { p.complain("console." + string(e.Type)) },
		func(e *proto.RuntimeExceptionThrown) { p.complain(e.ExceptionDetails.Exception.Description) },
	)()
	t.Cleanup(func() {
		p.MustEval(`() => new Promise(requestAnimationFrame)`)
		assert.Empty(t, p.takeComplaints())
		p.MustClose()
	})
	p.MustSetViewport(1280, 900, 1, false).MustNavigate(address).MustWaitLoad()
	return p
}

func (p *tab) complain(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.complaints = append(p.complaints, text)
}

func (p *tab) takeComplaints() (taken []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken, p.complaints = p.complaints, nil
	return taken
}

// texts returns the text of each visible element that matches.
func (p *tab) texts(selector string) (all []string) {
	found := p.MustEval(`s => [...document.querySelectorAll(s)].filter(e => e.checkVisibility()).map(e => e.textContent.trim())`, selector)
	for _, text := range found.Arr() {
		all = append(all, text.Str())
	}
	return all
}

func (p *tab) search(words string) { p.MustElement("#search").MustSelectAllText().MustInput(words) }

func (p *tab) overflows(width int) bool {
	return p.MustSetViewport(width, 900, 1, false).MustEval(`() => document.documentElement.scrollWidth > document.documentElement.clientWidth`).Bool()
}
