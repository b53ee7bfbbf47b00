package loader_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/plugins/internal/fixture"
	"github.com/tenure-project/tenure/plugins/loader"
)

const (
	here      = runtime.GOOS + "/" + runtime.GOARCH
	elsewhere = "plan9/arm"
)

// pushProvider publishes, for each platform, a program whose text is that platform's name.
func (r *testRegistry) pushProvider(t *testing.T, version string, platforms ...string) {
	t.Helper()
	var programs []string
	for _, platform := range platforms {
		programs = append(programs, platform+"="+filepath.Join(fixture.Folder(t, map[string]string{"program": platform}), "program"))
	}
	_, err := loader.PushProvider(t.Context(), programs, "oci://"+r.host+"/metal:"+version, loader.PushOptions{})
	require.NoError(t, err)
}

func lockedProvider(t *testing.T, platforms ...string) (config string, r *testRegistry) {
	r = newRegistry(t)
	r.pushProvider(t, "1.0.0", platforms...)
	config = project(t, "providers: [{name: metal, source: 'oci://"+r.host+"/metal', version: ^1}]", map[string]string{})
	assert.ErrorContains(t, load(t, config), "must be pinned")
	pins, err := loader.Lock(t.Context(), config, loader.LockOptions{})
	require.NoError(t, err)
	require.Len(t, pins[0].Platforms, len(platforms))
	for _, platform := range platforms {
		assert.Equal(t, digest.FromString(platform).String(), pins[0].Platforms[platform])
	}
	return config, r
}

// program loads the provider, and checks that it is this platform's and can be run.
func program(t *testing.T, config, cache string) (string, *loader.Set) {
	t.Helper()
	set, err := loader.Load(t.Context(), config, loader.Options{CacheDir: cache})
	require.NoError(t, err)
	provider := set.Providers()[0]
	assert.Equal(t, here, read(t, provider.Path))
	assert.Equal(t, digest.FromString(here).String(), provider.Digest)
	info, err := os.Stat(provider.Path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o755), info.Mode())
	return provider.Path, set
}

func TestAProviderStartsFromTheCacheThatPullFilled(t *testing.T) {
	config, r := lockedProvider(t, here, elsewhere)
	cache := t.TempDir()
	_, err := loader.Pull(t.Context(), config, loader.Options{CacheDir: cache})
	require.NoError(t, err)
	assert.FileExists(t, filepath.Join(cache, "programs", digest.FromString(elsewhere).Encoded()))
	r.Close()

	path, set := program(t, config, cache)
	require.NoError(t, set.Close())
	require.NoError(t, os.Chmod(path, 0o644))
	_, set = program(t, config, cache)
	require.NoError(t, set.Close())

	t.Setenv("TENURE_PLUGIN_CACHE", cache)
	write(t, path, here+"!")
	assert.ErrorContains(t, load(t, config), path+" has changed since it was pulled")
	edit(t, beside(config, "tenure.lock"), digest.FromString(here).String(), digest.FromString(elsewhere).String())
	assert.ErrorContains(t, load(t, config), "are not those of the pinned manifest")
	_, err = loader.Verify(t.Context(), config, loader.Options{})
	assert.ErrorContains(t, err, "are not those of the pinned manifest")
}

func TestAProviderStartsWithACacheThatCannotBeWritten(t *testing.T) {
	config, _ := lockedProvider(t, here)
	unwritable := filepath.Join(os.DevNull, "cache")
	path, set := program(t, config, unwritable)
	folder, err := os.Stat(filepath.Dir(path))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), folder.Mode().Perm())
	require.NoError(t, set.Close())
	assert.NoDirExists(t, filepath.Dir(path))
}

func TestAProviderIsPinnedOnAMachineThatCannotRunIt(t *testing.T) {
	config, r := lockedProvider(t, elsewhere)
	_, err := loader.Verify(t.Context(), config, loader.Options{})
	require.NoError(t, err)
	assert.ErrorContains(t, load(t, config), "version 1.0.0 has no program for "+here+", only for "+elsewhere)

	upgrade := func() error {
		_, err := loader.Lock(t.Context(), config, loader.LockOptions{UpgradeAll: true})
		return err
	}
	r.pushProvider(t, "1.1.0", here, elsewhere)
	require.NoError(t, upgrade())
	assert.NoError(t, load(t, config))
	r.retag(t, "metal", "1.0.0", "1.2.0")
	assert.ErrorContains(t, upgrade(), `the tag 1.2.0 stands for code that says it is version "1.0.0"`)
	r.push(t, "metal", policy(`"version": "1.3.0"`), loader.Options{})
	assert.ErrorContains(t, upgrade(), "it is not a provider")
}

func TestAnUpgradeThatLosesAPlatformNeedsConsent(t *testing.T) {
	config, r := lockedProvider(t, here, elsewhere)
	r.pushProvider(t, "1.1.0", here)
	const lost = "platforms: drops " + elsewhere + ", so Tenure would not start there"
	_, err := loader.Lock(t.Context(), config, loader.LockOptions{UpgradeAll: true})
	assert.ErrorContains(t, err, "nothing was written:\n  "+lost)
	pins, err := loader.Lock(t.Context(), config, loader.LockOptions{UpgradeAll: true, Accept: []string{"metal"}})
	require.NoError(t, err)
	assert.Equal(t, []string{lost}, pins[0].Accepted)
}

func TestWhatPushProviderRefuses(t *testing.T) {
	r := newRegistry(t)
	r.pushProvider(t, "1.0.0", here)
	inGo, err := os.Executable()
	require.NoError(t, err)
	t.Chdir(fixture.Folder(t, map[string]string{"script": "exit 0", "empty": ""}))
	for _, c := range []struct {
		programs  []string
		tag, want string
	}{
		{[]string{"linux/arm64=script"}, "", "names no version"},
		{[]string{"linux/arm64=script"}, ":latest", "not a whole semantic version"},
		{[]string{"linux/arm64=script"}, ":1.0.0", "is published already"},
		{[]string{"script"}, ":2.0.0", "write it like linux/amd64=script"},
		{[]string{"arm64=script"}, ":2.0.0", `"arm64" is not a platform`},
		{[]string{"linux/arm64=empty"}, ":2.0.0", "a file of 1 byte to 512 MiB"},
		{[]string{"linux/arm64=gone"}, ":2.0.0", "gone"},
		{[]string{elsewhere + "=" + inGo}, ":2.0.0", "it was built for " + here + ", not " + elsewhere},
		{[]string{here + "=script", inGo}, ":2.0.0", "a second program for " + here},
	} {
		_, err := loader.PushProvider(t.Context(), c.programs, "oci://"+r.host+"/metal"+c.tag, loader.PushOptions{})
		assert.ErrorContains(t, err, c.want)
	}
}
