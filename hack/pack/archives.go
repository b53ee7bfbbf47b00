package main

import (
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/tenure-project/tenure/internal/process"
)

const chartFolder = "deploy/chart"

func packArchives(out string, platforms []platform) error {
	helm, err := process.Find("helm")
	if err != nil {
		return err
	}
	programs, err := buildAll(platforms)
	if err != nil {
		return err
	}
	files := map[string][]byte{}
	for _, p := range programs {
		if files[fmt.Sprintf("tenure_%s_%s.tar.gz", p.number(), p.platform)], err = archive(p); err != nil {
			return err
		}
	}
	if files[chartName(programs[0].stamp)], err = chart(helm, programs[0].stamp); err != nil {
		return fmt.Errorf("packaging %s: %w", chartFolder, err)
	}
	files["SHA256SUMS"] = checksums(files)

	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(out, name)
		if err := os.WriteFile(path, files[name], 0o644); err != nil {
			return err
		}
		fmt.Println(path)
	}
	return nil
}

func archive(p program) ([]byte, error) {
	entries := []entry{executable("tenure", p.code), symlink("kubectl-tenure", "tenure"), file("THIRD_PARTY_NOTICES", p.notices)}
	for _, name := range []string{"LICENSE", "README.md"} {
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		entries = append(entries, file(name, text))
	}
	return tarGzip(p.time, entries...)
}

// chartName is the name that Helm gives the package.
func chartName(s stamp) string { return "tenure-" + s.number() + ".tgz" }

// chart has Helm package the chart, and packs that again without the times of this checkout's files.
func chart(helm string, s stamp) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "tenure-chart-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	output, err := exec.Command(helm, "package", chartFolder, "--version", s.number(), "--app-version", s.version, "--destination", scratch).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, output)
	}
	packaged, err := os.Open(filepath.Join(scratch, chartName(s)))
	if err != nil {
		return nil, err
	}
	defer packaged.Close()
	unzipped, err := gzip.NewReader(packaged)
	if err != nil {
		return nil, err
	}
	entries, err := readTar(unzipped)
	if err != nil {
		return nil, err
	}
	return tarGzip(s.time, entries...)
}

// checksums is in the form that `sha256sum --check` reads.
func checksums(files map[string][]byte) []byte {
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text = fmt.Appendf(text, "%x  %s\n", sha256.Sum256(files[name]), name)
	}
	return text
}
