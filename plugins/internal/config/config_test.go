package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/plugins/internal/contract"
	"github.com/tenure-project/tenure/plugins/internal/fixture"
)

func fileOf(t *testing.T, text string) string {
	t.Helper()
	return filepath.Join(fixture.Folder(t, map[string]string{"tenure.yaml": text}), "tenure.yaml")
}

const goodConfig = `plugins:
- {name: a, source: ./a.wasm, limits: {timeout: 2s, output: 128Ki, memory: 1 GiB}}
- {name: b, source: "oci://localhost:5000/b", version: "~1.4", allowForceful: true}
providers:
- {name: a, source: /bin/metal, args: [-v], timeout: 1m}
`

func TestRead(t *testing.T) {
	file, err := Read(fileOf(t, goodConfig))
	require.NoError(t, err)
	assert.Equal(t, contract.Limits{Timeout: 2 * time.Second, Output: 128 << 10, Memory: 1 << 30}, file.Plugins[0].Limits.OrDefault())
	assert.Equal(t, contract.DefaultLimits, file.Plugins[1].Limits.OrDefault())
	assert.Equal(t, filepath.Join(filepath.Dir(file.Path), "a.wasm"), file.Resolve(file.Plugins[0].Source))
	assert.Equal(t, "/bin/metal", file.Resolve(file.Providers[0].Source))
}

var badConfigs = map[string]string{
	`plugin: []`:                                                `did you mean "plugins"?`,
	`plugins: [{source: a}]`:                                    "plugins[0]: name: missing",
	`plugins: [null]`:                                           "plugins[0]: source: missing",
	`plugins: [{name: a b, source: a}]`:                         `name: "a b" is not allowed`,
	`plugins: [{name: builtin, source: a}]`:                     "is Tenure's own",
	`plugins: [{name: a, source: a}, {name: a, source: b}]`:     `plugins[1] (a): name: "a" is listed twice`,
	`plugins: [{name: a, source: "https://example.com/a"}]`:     "neither a path nor oci://",
	`plugins: [{name: a, source: "oci://example.com/A"}]`:       "in lower case",
	`plugins: [{name: a, source: "oci://example.com/a:1.0.0"}]`: `leave out "1.0.0"`,
	`plugins: [{name: a, source: a, version: latest}]`:          `version: "latest" is not a range`,
	`plugins: [{name: a, source: a, version: 1.10}]`:            "put it in quotes",
	`plugins: [{name: a, source: a, plainHTTP: true}]`:          "only an oci:// source",
	`plugins: [{name: a, source: a, limits: {timeout: 0}}]`:     "limits.timeout: 0s is not from 1ms to 1m",
	`plugins: [{name: a, source: a, limits: {memory: 64}}]`:     "limits.memory: 64 bytes is not from 1 MiB to 2 GiB",
	`plugins: [{name: a, source: a, limits: {memory: 64M}}]`:    "write it like 64Ki or 128Mi",
	`providers: [{name: a}]`:                                    "providers[0] (a): source: give the path",
	"plugins: [" + strings.Repeat("{},", maxEntries+1) + "]":    "more than the limit of 100",
}

func TestFaultsNameTheFileAndTheField(t *testing.T) {
	for text, want := range badConfigs {
		path := fileOf(t, text)
		_, err := Read(path)
		assert.ErrorContains(t, err, want, text)
		assert.ErrorContains(t, err, path, text)
		assert.True(t, badinput.Is(err), text)
	}
}

func TestHighest(t *testing.T) {
	tags := []string{"latest", "1", "1.4", "1.4.2", "1.4.10", "v1.5.0", "1.6.0-rc.1", "2.0.0_build.7", "sha256-abc.sig"}
	for versions, want := range map[string]string{"": "2.0.0_build.7", "~1.4": "1.4.10", "^1": "v1.5.0", "1.4.2": "1.4.2", "~1.6.0-0": "1.6.0-rc.1"} {
		got, err := Plugin{Version: versions}.Highest(tags)
		require.NoError(t, err, versions)
		assert.Equal(t, want, got, versions)
	}
}

var (
	someDigest = "sha256:" + strings.Repeat("ab", 32)
	goodLock   = "plugins: [{name: a, source: oci://r/a, version: 1.0.0, digest: " + someDigest + ", manifest: " + someDigest + "}]"
)

func TestABrokenLockIsNeverTakenForNone(t *testing.T) {
	for text, want := range map[string]string{
		"<<<<<<< HEAD\n" + goodLock:                                           "restore the lock",
		"plugins: [{name: a, digest: sha256:../../x}]":                        "is not sha256: and 64 hex digits",
		"plugins: [{name: a, source: oci://r/a, digest: " + someDigest + "}]": "manifest:",
	} {
		_, err := ReadLock(fileOf(t, text))
		assert.ErrorContains(t, err, want, text)
		assert.True(t, badinput.Is(err), text)
	}
	dangling := filepath.Join(t.TempDir(), "tenure.lock")
	require.NoError(t, os.Symlink("gone", dangling))
	_, err := ReadLock(dangling)
	assert.Error(t, err)
}

func TestALockKeepsTextThatYAMLCouldTakeForSomethingElse(t *testing.T) {
	for _, word := range []string{"y", "n", "on", "off", "null", "true", "10", "010", "0o14", "0b1", "1e3", "1.10", "1_0", "2026-03-02", "<<"} {
		lock := &Lock{Plugins: []Pin{{Name: "a", Source: word, Version: word, Digest: digest.Digest(someDigest)}}}
		text, err := lock.Encode()
		require.NoError(t, err)
		again, err := ReadLock(fileOf(t, string(text)))
		require.NoError(t, err, word)
		assert.Equal(t, lock, again)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(goodConfig)
	for text := range badConfigs {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := Read(fileOf(t, text))
		require.True(t, err == nil || badinput.Is(err), err)
	})
}

func FuzzLock(f *testing.F) {
	f.Add(goodLock)
	f.Add("providers: [{name: a, source: 'no', version: '1.0', digest: " + someDigest + "}]")
	f.Fuzz(func(t *testing.T, text string) {
		lock, err := ReadLock(fileOf(t, text))
		if err != nil {
			require.True(t, badinput.Is(err), err)
			return
		}
		encoded, err := lock.Encode()
		require.NoError(t, err)
		again, err := ReadLock(fileOf(t, string(encoded)))
		require.NoError(t, err)
		require.ElementsMatch(t, lock.Plugins, again.Plugins)
		require.ElementsMatch(t, lock.Providers, again.Providers)
	})
}
