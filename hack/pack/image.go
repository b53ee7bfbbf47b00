package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is a number, since the kubelet cannot check a name against runAsNonRoot.
const user = "65532:65532"

// parseRepository returns nil for none. It never takes a bare name to mean Docker Hub.
func parseRepository(text string) (*name.Repository, error) {
	if text == "" {
		return nil, nil
	}
	repository, err := name.NewRepository(text, name.StrictValidation)
	if err != nil || strings.Contains(text, "//") {
		return nil, fmt.Errorf("IMAGE is %q: give a registry and a repository in lower case, such as registry.example.com/tenure, and no tag: the tag is the version", text)
	}
	return &repository, nil
}

// tag is the version, spelt as Helm spells one for a registry, where "+" is not allowed.
func (s stamp) tag() string { return strings.ReplaceAll(s.version, "+", "_") }

func packImage(out string, platforms []platform, repository *name.Repository) error {
	programs, err := buildAll(platforms)
	if err != nil {
		return err
	}
	licence, err := os.ReadFile("LICENSE")
	if err != nil {
		return err
	}
	index, err := imageIndex(programs, licence)
	if err != nil {
		return err
	}
	path, tag := filepath.Join(out, "image"), programs[0].tag()
	if err := writeLayout(path, tag, index); err != nil {
		return err
	}
	fmt.Println(path)
	if repository == nil {
		return nil
	}
	if err := remote.WriteIndex(repository.Tag(tag), index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing to %s, with the credentials of `docker login` if there are any: %w", repository, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Printf("%s@%s\n", repository.Tag(tag), digest)
	return nil
}

func writeLayout(path, tag string, index v1.ImageIndex) error {
	// An older image's layers would stay for ever.
	if err := os.RemoveAll(filepath.Join(path, oci.ImageBlobsDir)); err != nil {
		return err
	}
	written, err := layout.Write(path, empty.Index)
	if err != nil {
		return err
	}
	return written.AppendIndex(index, layout.WithAnnotations(map[string]string{oci.AnnotationRefName: tag}))
}

func imageIndex(programs []program, licence []byte) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, p := range programs {
		built, err := image(p, licence)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: built, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: p.os, Architecture: p.arch}}})
	}
	return index, nil
}

// image has no base. The program is static, and carries its own time zones.
func image(p program, licence []byte) (v1.Image, error) {
	packed, err := tarGzip(p.time,
		folder("etc", 0o755),
		file("etc/passwd", []byte("nonroot:x:"+user+"::/tmp:/sbin/nologin\n")),
		folder("etc/ssl", 0o755),
		folder("etc/ssl/certs", 0o755),
		file("etc/ssl/certs/ca-certificates.crt", rootCertificates()),
		folder("licenses", 0o755),
		file("licenses/LICENSE", licence),
		file("licenses/THIRD_PARTY_NOTICES", p.notices),
		folder("tmp", 0o1777),
		folder("usr", 0o755),
		folder("usr/bin", 0o755),
		executable("usr/bin/tenure", p.code))
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil }, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	created := v1.Time{Time: p.time}
	base, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: p.os, Architecture: p.arch, Created: created, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/usr/bin/tenure"}, User: user, WorkingDir: "/", Env: []string{"PATH=/usr/bin", "HOME=/tmp"},
			Labels: map[string]string{
				oci.AnnotationTitle:       "tenure",
				oci.AnnotationDescription: "Decides when a Kubernetes node's time is up, and retires it safely",
				oci.AnnotationLicenses:    "Apache-2.0",
				oci.AnnotationVersion:     p.version,
				oci.AnnotationRevision:    p.revision,
				oci.AnnotationCreated:     p.time.Format(time.RFC3339),
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: created, CreatedBy: "make image"}})
}

// rootCertificates are Mozilla's, at the version in go.mod. This machine's own
// would differ from the next one's, and may hold a company's private root.
func rootCertificates() []byte {
	var text []byte
	for root := range bundle.Roots() {
		// A file cannot say that a root is trusted only up to a date.
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
