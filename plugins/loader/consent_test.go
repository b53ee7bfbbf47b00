package loader_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/plugins/loader"
)

func TestAnUpgradeThatAsksForMoreNeedsConsent(t *testing.T) {
	r := newRegistry(t)
	r.push(t, "a", policy(`"version": "1.0.0", "needs": ["clock"]`), loader.Options{})
	config := project(t, "plugins: [{name: a, source: 'oci://"+r.host+"/a'}, {name: b, source: b.rego}]", map[string]string{"b.rego": policy(`"version": "1.0.0"`)})
	lock := func(accept ...string) ([]loader.Pin, error) {
		return loader.Lock(t.Context(), config, loader.LockOptions{UpgradeAll: true, Accept: accept})
	}
	_, err := lock()
	require.NoError(t, err)
	r.push(t, "a", policy(`"version": "1.1.0", "description": "asks for less"`), loader.Options{})
	_, err = lock()
	require.NoError(t, err)

	before := read(t, beside(config, "tenure.lock"))
	r.push(t, "a", policy(`"version": "1.2.0", "needs": ["clock"], "reads": [{"name": "flags"}]`), loader.Options{})
	_, err = lock("b")
	assert.ErrorContains(t, err, "version 1.2.0 needs your consent, so nothing was written:\n  needs: adds clock\n  reads: adds flags")
	assert.ErrorContains(t, err, "--accept a")
	assert.True(t, badinput.Is(err))
	_, err = lock("a")
	assert.ErrorContains(t, err, `reads: the plugin needs "flags"`, "consent is no grant")
	_, err = lock("c")
	assert.ErrorContains(t, err, `lists nothing named "c"`)
	assert.Equal(t, before, read(t, beside(config, "tenure.lock")))

	edit(t, config, "{name: a,", "{name: a, reads: [{name: flags, apiVersion: v1, kind: ConfigMap}],")
	pins, err := lock("a")
	require.NoError(t, err)
	assert.Equal(t, []string{"needs: adds clock", "reads: adds flags (any kind: any field)"}, pins[0].Accepted)
	require.NoError(t, load(t, config))

	// With no recorded manifest and an empty cache, the old version is pulled and asked.
	write(t, beside(config, "tenure.lock"), regexp.MustCompile(`(?m)^(lockVersion|    declares|      ).*\n`).ReplaceAllString(before, ""))
	t.Setenv("TENURE_PLUGIN_CACHE", t.TempDir())
	_, err = lock()
	assert.ErrorContains(t, err, "nothing was written:\n  needs: adds clock\n  reads: adds flags")
}

func TestALowerVersionNeedsConsentUnlessTheRangeAsksForIt(t *testing.T) {
	r, stale := newRegistry(t), newRegistry(t)
	r.push(t, "a", policy(`"version": "1.1.0"`), loader.Options{})
	stale.push(t, "a", policy(`"version": "1.0.0"`), loader.Options{})
	config := project(t, "plugins: [{name: a, source: 'oci://"+r.host+"/a', version: ^1}, {name: b, source: b.rego}]", map[string]string{"b.rego": policy(`"version": "2.0.0"`)})
	upgrade := func(accept ...string) error {
		_, err := loader.Lock(t.Context(), config, loader.LockOptions{UpgradeAll: true, Accept: accept})
		return err
	}
	require.NoError(t, upgrade())

	edit(t, beside(config, "b.rego"), "2.0.0", "1.9.0")
	assert.ErrorContains(t, upgrade(), "version: goes down from 2.0.0 to 1.9.0")
	require.NoError(t, upgrade("b"))

	write(t, config, read(t, config)+"\nregistries: [{prefix: '"+r.host+"', mirror: '"+stale.host+"'}]")
	assert.ErrorContains(t, upgrade(), "version 1.0.0 needs your consent, so nothing was written:\n  version: goes down from 1.1.0 to 1.0.0")
	edit(t, config, "^1", "~1.0")
	assert.NoError(t, upgrade())
}

func TestWhatLoadsMustAgreeWithTheRecordedManifest(t *testing.T) {
	config := project(t, "plugins: [{name: a, source: a.rego}]", map[string]string{"a.rego": policy(`"needs": ["pods"]`)})
	_, err := loader.Lock(t.Context(), config, loader.LockOptions{})
	require.NoError(t, err)
	edit(t, beside(config, "tenure.lock"), "- pods", "- clock")

	assert.ErrorContains(t, load(t, config), "its manifest differs in needs from the one that")
	_, err = loader.Verify(t.Context(), config, loader.Options{})
	assert.ErrorContains(t, err, "its manifest differs in needs")
	_, err = loader.Lock(t.Context(), config, loader.LockOptions{})
	assert.ErrorContains(t, err, "needs: adds pods")
	_, err = loader.Lock(t.Context(), config, loader.LockOptions{Accept: []string{"a"}})
	require.NoError(t, err)
	assert.NoError(t, load(t, config))
}

// unversioned copies a project whose lock has the first format. Its registry is mirrored by an empty one.
func unversioned(t *testing.T) (config string, r *testRegistry) {
	r, config = newRegistry(t), filepath.Join(t.TempDir(), "tenure.yaml")
	require.NoError(t, os.CopyFS(filepath.Dir(config), os.DirFS("testdata/unversioned")))
	write(t, config, read(t, config)+"registries: [{prefix: '127.0.0.1:5055', mirror: '"+r.host+"'}]\n")
	t.Setenv("TENURE_PLUGIN_CACHE", beside(config, "cache"))
	return config, r
}

func TestALockOfTheFirstFormatStillPins(t *testing.T) {
	config, r := unversioned(t)
	require.NoError(t, load(t, config))
	assert.Zero(t, r.requests.Load())
	verified, err := loader.Verify(t.Context(), config, loader.Options{})
	require.NoError(t, err)
	assert.Contains(t, verified[2].Warning, `the pin holds, but the tag 1.2.0 stands for code that says it is version "1.0.0"`)

	edit(t, beside(config, "hold.rego"), "lunch", "Lunch")
	assert.ErrorContains(t, load(t, config), "./hold.rego has changed")
	edit(t, beside(config, "hold.rego"), "Lunch", "lunch")

	pins, err := loader.Lock(t.Context(), config, loader.LockOptions{})
	require.NoError(t, err)
	for _, pin := range pins {
		assert.Equal(t, *pin.Previous, loader.Pin{Name: pin.Name, Source: pin.Source, Version: pin.Version, Digest: pin.Digest, Manifest: pin.Manifest})
	}
	assert.Regexp(t, `(?s)lockVersion: 2.*declares:.*- KernelDeadlock`, read(t, beside(config, "tenure.lock")))
	assert.NoError(t, load(t, config))
}

func TestAnUpgradeFromALockOfTheFirstFormatNeedsConsentToo(t *testing.T) {
	config, r := unversioned(t)
	const repairs = `repair contains {"action": "Reboot", "condition": c.type} if some c in input.node.conditions`
	kernel := func(fields string) string {
		return "package tenure\nmanifest := {\"abi\": 1, " + fields + "}\n" + repairs
	}
	upgrade := func(name string) error {
		_, err := loader.Lock(t.Context(), config, loader.LockOptions{Upgrade: []string{name}})
		return err
	}
	r.push(t, "acme/kernel", kernel(`"version": "1.1.0"`), loader.Options{})
	assert.ErrorContains(t, upgrade("kernel"), "nothing was written:\n  conditions: lists none, so it may repair for any\nif you agree")

	// A file's old text is gone, so nothing can be taken as agreed.
	edit(t, beside(config, "hold.rego"), "lunch", "Lunch")
	assert.ErrorContains(t, upgrade("hold"), "so all of the new one is listed)\n  hooks: adds candidate")
	edit(t, beside(config, "hold.rego"), "Lunch", "lunch")

	r.push(t, "acme/kernel", kernel(`"version": "1.2.0", "conditions": ["KernelDeadlock"]`), loader.Options{})
	assert.NoError(t, upgrade("kernel"))
}
