package main

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlatforms(t *testing.T) {
	all, err := parsePlatforms(" ")
	require.NoError(t, err)
	assert.Len(t, all, 4)
	some, err := parsePlatforms("darwin/arm64,linux/amd64 linux/amd64")
	require.NoError(t, err)
	assert.Equal(t, []platform{{"linux", "amd64"}, {"darwin", "arm64"}}, some)
	_, err = parsePlatforms("linux/amd64 linux/x86_64")
	assert.ErrorContains(t, err, `PLATFORMS has "linux/x86_64": give any of linux/amd64`)
}

func TestARepositoryNamesItsRegistryAndNoTag(t *testing.T) {
	for _, text := range []string{"tenure", "acme/tenure", "example.com/tenure:v1", "example.com/Tenure", "https://example.com/tenure"} {
		_, err := parseRepository(text)
		assert.ErrorContains(t, err, "give a registry and a repository", text)
	}
	repository, err := parseRepository("localhost:5000/acme/tenure")
	require.NoError(t, err)
	assert.Equal(t, "localhost:5000/acme/tenure:v1.2.3_dirty", repository.Tag(stamp{version: "v1.2.3+dirty"}.tag()).Name())
}

func TestAProgramWithNoVersionIsRefused(t *testing.T) {
	_, err := readStamp(os.Args[0]) // Go stamps no test.
	assert.ErrorContains(t, err, "build in a clone")
}

// written packs an image for both architectures into path, and reads it back.
func written(t *testing.T, path, version string) v1.ImageIndex {
	s := stamp{version: version, time: time.Unix(1e9, 0).UTC()}
	index, err := imageIndex([]program{
		{platform: platform{"linux", "amd64"}, stamp: s, code: []byte("one" + version)},
		{platform: platform{"linux", "arm64"}, stamp: s, code: []byte("other" + version)},
	}, nil)
	require.NoError(t, err)
	require.NoError(t, writeLayout(path, s.tag(), index))
	root, err := layout.ImageIndexFromPath(path)
	require.NoError(t, err)
	require.NoError(t, validate.Index(root))
	listed, err := root.IndexManifest()
	require.NoError(t, err)
	require.Len(t, listed.Manifests, 1)
	index, err = root.ImageIndex(listed.Manifests[0].Digest)
	require.NoError(t, err)
	return index
}

func TestAnImageDependsOnlyOnItsPrograms(t *testing.T) {
	path := t.TempDir()
	written(t, path, "v0.9.0")
	first, err := written(t, path, "v1.0.0").IndexManifest()
	require.NoError(t, err)
	second, err := written(t, t.TempDir(), "v1.0.0").IndexManifest()
	require.NoError(t, err)

	assert.Equal(t, first, second)
	require.Len(t, first.Manifests, 2)
	assert.Equal(t, "linux/amd64 linux/arm64", first.Manifests[0].Platform.String()+" "+first.Manifests[1].Platform.String())
	blobs, err := os.ReadDir(filepath.Join(path, "blobs/sha256"))
	require.NoError(t, err)
	assert.Len(t, blobs, 1+2*3, "the index, each image's manifest, config and layer, and nothing of the older one")
}

func TestTheImageTrustsAWS(t *testing.T) {
	pool := x509.NewCertPool()
	require.True(t, pool.AppendCertsFromPEM(rootCertificates()))
	assert.Contains(t, fmt.Sprintf("%s", pool.Subjects()), "Amazon Root CA 1") //nolint:staticcheck // It is deprecated for the system's pool only.
}
