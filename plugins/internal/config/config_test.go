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
	`providers: [{name: a}]`:                                    "providers[0] (a): source: missing: give the path",
	`providers: [{name: a, source: a, version: ^1}]`:            "version: only an oci:// source",
	`providers: [{name: a, source: a, signature: {key: k}}]`:    "signature: only an oci:// source",
	signed(`{}`): "signature: give either key",
	signed(`{key: k, issuer: i, subject: s}`):                "signature: give either key",
	signed(`{key: "awskms:///k"}`):                           "signature.key: give the path of a file",
	signed(`{subject: s}`):                                   "signature.issuer: missing",
	signed(`{issuer: i}`):                                    "give either subject",
	signed(`{issuer: i, subjectRegexp: "("}`):                "signature.subjectRegexp: error parsing",
	`registries: [{mirror: m}]`:                              `registries[0]: prefix: got ""`,
	`registries: [{prefix: "oci://r"}]`:                      "with no scheme",
	`registries: [{prefix: r/}]`:                             "no slash at the end",
	`registries: [{prefix: "*.r"}]`:                          "write a host",
	`registries: [{prefix: r, mirror: "https://m"}]`:         `mirror: got "https://m"`,
	`registries: [{prefix: r, mirror: "me:pw@m"}]`:           "mirror: leave out the @",
	`registries: [{prefix: r}, {prefix: r}]`:                 "listed twice",
	`registries: [{prefix: r, caFile: c, plainHTTP: true}]`:  "keep one of the two",
	"plugins: [" + strings.Repeat("{},", maxEntries+1) + "]": "more than the limit of 100",
}

func signed(signature string) string {
	return `plugins: [{name: a, source: "oci://r/a", signature: ` + signature + `}]`
}

func TestAnEmptySafeguardIsNotTakenForNone(t *testing.T) {
	const origin, read = `name: a, source: "oci://r/a"`, "plugins: [{name: a, source: a, reads: [{name: r, apiVersion: v1, kind: Pod, "
	for text, want := range map[string]string{
		"plugins:\n- name: a\n  source: oci://r/a\n  signature:\n  # key: a.pub": "plugins[0].signature: it is empty: fill it in, or remove the key to require no signature",

		signed(`{issuer: i, subject: s, trustedRoot: }`):     "plugins[0].signature.trustedRoot: it is empty",
		"providers: [{" + origin + ", signature: null}]":     "providers[0].signature: it is empty",
		"providers: [{" + origin + ", version: }]":           "providers[0].version: it is empty",
		"plugins: [{" + origin + `, version: ""}]`:           "plugins[0].version: it is empty",
		"registries: [{prefix: r, mirror: }]":                "registries[0].mirror: it is empty",
		read + "join: }]}]":                                  "plugins[0].reads[0].join: it is empty",
		read + "join: {label: a, nodeLabel: }}]}]":           "join.nodeLabel: it is empty",
		read + "namespace: }]}]":                             "namespace: it is empty",
		read + "fields: }]}]":                                "fields: it is empty",
		read + "fields: []}]}]":                              "fields: it is empty",
		read + "selector: }]}]":                              "selector: it is empty",
		read + "selector: {}}]}]":                            "selector: it is empty",
		read + "selector: {matchLabels: }}]}]":               "selector.matchLabels: it is empty",
		read + "selector: {matchExpressions: }}]}]":          "selector.matchExpressions: it is empty",
		read + "selector: {matchLabels: {app: }}}]}]":        "selector.matchLabels.app: it has no value",
		read + `selector: {matchLabels: {version: ""}}}]}]`:  "",
		"plugins: [{name: n, source: a, reads: , limits: }]": "",
		"plugins:\nproviders:\nregistries:":                  "",
	} {
		if _, err := Read(fileOf(t, text)); want == "" {
			assert.NoError(t, err, text)
		} else if assert.ErrorContains(t, err, want, text) {
			assert.True(t, badinput.Is(err), text)
		}
	}
}

func TestTheLongestPrefixChoosesTheMirror(t *testing.T) {
	registries := Registries{{Prefix: "r/acme", Mirror: "m/vendors"}, {Prefix: "r", Mirror: "all"}, {Prefix: "r/acme/own"}}
	for name, want := range map[string]string{
		"r/acme/gpu": "m/vendors/gpu", "r/acme": "m/vendors", "r/acme2/gpu": "all/acme2/gpu", "r/acme/own/a": "r/acme/own/a", "r.example/a": "r.example/a", "r:5000/a": "r:5000/a",
	} {
		got, _ := registries.ForPull(name)
		assert.Equal(t, want, got)
	}
}

func TestARegexpMustMatchAllOfTheSubject(t *testing.T) {
	rule := &Signature{Issuer: "i", SubjectRegexp: `ci|ci-\d+|.*@acme\.com`}
	for subject, want := range map[string]bool{"ci": true, "ci-12": true, "a@acme.com": true, "a@acme.com.example": false, "my-ci": false, "": false} {
		assert.Equal(t, want, rule.Names("i", subject), subject)
	}
	assert.False(t, rule.Names("other", "ci"))
}

func TestALockOfANewerFormatIsRefusedWithTheRemedy(t *testing.T) {
	_, err := ReadLock(fileOf(t, "lockVersion: 3\nplugins: {a: new}\nmore: true"))
	assert.ErrorContains(t, err, "a newer Tenure wrote it in format 3, and this one reads up to 2: upgrade Tenure")
	assert.NotContains(t, err.Error(), "delete")
	assert.True(t, badinput.Is(err))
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
		got, err := Origin{Version: versions}.Highest(tags)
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
		"lockVersion: 2\n" + goodLock:               "declares: missing",
		"lockVersion: two":                          "lockVersion",
		"providers: [{name: a, source: oci://r/a}]": "platforms: missing",
		"providers: [{name: a, source: oci://r/a, platforms: {linux/arm64: ../x}}]": "platforms: linux/arm64: ",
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
