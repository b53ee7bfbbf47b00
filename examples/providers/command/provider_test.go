package main

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/conformance"
	"github.com/tenure-project/tenure/providers/external"
)

// TestMain lets the test's executable serve as the provider's program.
func TestMain(m *testing.M) {
	if os.Getenv("TENURE_PLUGIN") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// rack is a folder with a file for each machine's power. Its name would do harm in a shell.
type rack struct {
	t     *testing.T
	dir   string
	added int
}

const rackSize = 3

func newRack(t *testing.T) *rack {
	r := &rack{t: t, dir: filepath.Join(t.TempDir(), "a rack; $(false) {{power}}")}
	require.NoError(t, os.Mkdir(r.dir, 0o700))
	text := `
query: [cat, "{{power}}"]
reboot: [mktemp, "{{ power }}.reboot.XXXXXX"]
powerOff: [cp, "{{dark}}", "{{power}}"]
whenOn: is on
whenOff: is off
machines:
`
	for i := range rackSize {
		text += fmt.Sprintf("  m%d: {power: %q, dark: %q}\n", i, r.path(fmt.Sprint("m", i)), r.path("dark"))
	}
	r.write("machines.yaml", text)
	r.write("dark", "Power is off")
	return r
}

func (r *rack) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rack) write(name, text string) {
	require.NoError(r.t, os.WriteFile(r.path(name), []byte(text), 0o600))
}

func (r *rack) add() providers.Node {
	id := fmt.Sprint("m", r.added)
	r.added++
	r.write(id, "Power is on")
	return providers.Node{ProviderID: id}
}

func TestConformanceAsAChildProcess(t *testing.T) {
	path, err := os.Executable()
	require.NoError(t, err)
	program, err := os.ReadFile(path)
	require.NoError(t, err)
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(program))

	conformance.Run(t, func(t *testing.T) conformance.Subject {
		r := newRack(t)
		start := func() providers.Provider {
			provider, err := external.Start(t.Context(), external.Program{
				Name: "metal", Path: path, Args: []string{"machines.yaml"}, Dir: r.dir, Digest: digest, Log: slog.New(slog.DiscardHandler),
			})
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, provider.Close()) })
			return provider
		}
		return conformance.Subject{
			Provider: start(),
			Restart:  start,
			Pool:     providers.Pool{Name: "metal"},
			Adopt:    r.add,
			Wait:     func() {},
			Foreign:  func() providers.Node { return providers.Node{ProviderID: "elsewhere"} },
			Reboots: func(node providers.Node) int {
				reboots, err := filepath.Glob(r.path(node.ProviderID + ".reboot.*"))
				require.NoError(t, err)
				return len(reboots)
			},
		}
	})
}

func TestOnlyAMachineThatWasTerminatedAndIsOffIsGone(t *testing.T) {
	r := newRack(t)
	inv, err := readInventory(r.path("machines.yaml"))
	require.NoError(t, err)
	p, now, node := newProvider(inv), time.Now(), r.add()
	p.now = func() time.Time { return now }
	stateWhen := func(output string) providers.State {
		r.write(node.ProviderID, output)
		return p.query(t.Context(), node.ProviderID)
	}

	assert.Empty(t, stateWhen("Power is off"), "it may be rebooting")
	now = now.Add(powerCycle)
	assert.Equal(t, providers.Stopped, stateWhen("Power is off"))
	assert.Equal(t, providers.Running, stateWhen("Power is on"))

	require.NoError(t, p.Terminate(t.Context(), providers.TerminateRequest{Node: node}))
	assert.Equal(t, providers.Running, stateWhen("Power is on"), "it has not obeyed yet")
	for _, unclear := range []string{"", "Unable to establish a session", "Power is on, and is off"} {
		assert.Empty(t, stateWhen(unclear))
	}
	require.NoError(t, os.Remove(r.path(node.ProviderID)))
	assert.Empty(t, p.query(t.Context(), node.ProviderID), "the command failed")
	assert.Equal(t, providers.Gone, stateWhen("Power is off"))

	assert.Equal(t, providers.Running, stateWhen("Power is on"), "it was mended")
	assert.Empty(t, stateWhen("Power is off"), "its next reboot is no termination")

	require.NoError(t, os.Remove(r.path("dark")))
	assert.ErrorContains(t, p.Terminate(t.Context(), providers.TerminateRequest{Node: node}), "cp for m0: exit status 1")
	now = now.Add(powerCycle)
	assert.NoError(t, p.Terminate(t.Context(), providers.TerminateRequest{Node: node}), "it is off in any case")
}

func TestFaultsOfTheInventoryAreNamed(t *testing.T) {
	sample, err := os.ReadFile("machines.yaml")
	require.NoError(t, err)
	_, err = parseInventory(sample)
	require.NoError(t, err)
	for _, test := range []struct{ old, new, want string }{
		{`"off"]`, `off]`, "powerOff: a bool does not belong here"},
		{`query: [ipmitool, -I, lanplus, -H, "{{bmc}}", -U, tenure, -E, chassis, power, status]`, `query: ipmitool status`, "write each command as a list"},
		{`{bmc: rack1-02.bmc.example}`, `{bcm: rack1-02.bmc.example}`, `"metal://rack1-02" has no value for "{{bmc}}"`},
		{`whenOff: Power is off`, `whenOff: ".*"`, "empty output does not match"},
		{`reboot:`, `restart:`, `unknown field "restart"`},
		{`metal://rack1-02:`, `metal://rack1-01:`, "already set"},
	} {
		_, err := parseInventory([]byte(strings.Replace(string(sample), test.old, test.new, 1)))
		assert.ErrorContains(t, err, test.want)
	}
}
