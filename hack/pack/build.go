package main

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var supported = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}

type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "_" + p.arch }

// parsePlatforms keeps the order of supported, so that the order given changes no digest.
func parsePlatforms(list string) ([]platform, error) {
	asked := strings.Fields(strings.ReplaceAll(list, ",", " "))
	for _, each := range asked {
		if !slices.Contains(supported, each) {
			return nil, fmt.Errorf("PLATFORMS has %q: give any of %s", each, strings.Join(supported, " "))
		}
	}
	var platforms []platform
	for _, each := range supported {
		if len(asked) == 0 || slices.Contains(asked, each) {
			system, arch, _ := strings.Cut(each, "/")
			platforms = append(platforms, platform{system, arch})
		}
	}
	return platforms, nil
}

// stamp says which source was built. Go takes it from git, and it is read back
// from the program, so no file name or label can disagree with `tenure version`.
type stamp struct {
	// version is the commit's tag, or else a pseudo-version, with "+dirty" if files had changed.
	version  string
	revision string
	// time is the commit's, and that of every file packed.
	time time.Time
}

func (s stamp) number() string { return strings.TrimPrefix(s.version, "v") }

// program is tenure, built for one platform.
type program struct {
	platform
	stamp
	code []byte
	// notices are the licences of the modules in it.
	notices []byte
}

func buildAll(platforms []platform) ([]program, error) {
	var programs []program
	for _, p := range platforms {
		built, err := build(p)
		if err != nil {
			return nil, fmt.Errorf("building for %s/%s: %w", p.os, p.arch, err)
		}
		if len(programs) > 0 && built.version != programs[0].version {
			return nil, fmt.Errorf("the checkout changed from %s to %s during the build: run it again", programs[0].version, built.version)
		}
		programs = append(programs, built)
	}
	return programs, nil
}

func build(p platform) (built program, err error) {
	log.Printf("building for %s/%s", p.os, p.arch)
	built.platform = p
	// The file stays, so that Go need not link it again for the image.
	path := filepath.Join("bin", p.String(), "tenure")
	if _, err := goFor(p, "build", "-buildvcs=true", "-ldflags=-s -w", "-o", path, "./cmd/tenure"); err != nil {
		return built, err
	}
	if built.stamp, err = readStamp(path); err != nil {
		return built, err
	}
	if built.code, err = os.ReadFile(path); err != nil {
		return built, err
	}
	modules, err := goFor(p, "list", "-deps", "-f", `{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}{{if eq .ImportPath "runtime"}}go {{.Root}}{{end}}`, "./cmd/tenure")
	if err != nil {
		return built, err
	}
	built.notices, err = notices(modules)
	return built, err
}

// goFor runs go with every setting fixed that would change the program.
func goFor(p platform, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS="+p.os, "GOARCH="+p.arch,
		"CGO_ENABLED=0", "GOFLAGS=-trimpath", "GOAMD64=v1", "GOARM64=v8.0", "GOWORK=off")
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	return string(output), err
}

func readStamp(path string) (stamp, error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return stamp{}, err
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	committed, err := time.Parse(time.RFC3339, settings["vcs.time"])
	if err != nil || !strings.HasPrefix(info.Main.Version, "v") {
		return stamp{}, errors.New("the version comes from git: build in a clone, not in a copy of its files")
	}
	return stamp{version: info.Main.Version, revision: settings["vcs.revision"], time: committed}, nil
}

// notices gathers the licence files of each "module folder" line, as most licences ask of those who ship a binary.
func notices(modules string) ([]byte, error) {
	var text []byte
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(modules))) {
		module, folder, found := strings.Cut(strings.TrimSpace(line), " ")
		if !found {
			continue
		}
		files, err := os.ReadDir(folder)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			kind, _, _ := strings.Cut(strings.ToUpper(file.Name()), ".")
			if file.IsDir() || !slices.Contains([]string{"LICENSE", "LICENCE", "COPYING", "NOTICE"}, kind) {
				continue
			}
			licence, err := os.ReadFile(filepath.Join(folder, file.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "==== %s: %s\n\n%s\n", module, file.Name(), licence)
		}
	}
	return text, nil
}
