package main

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"
	"time"

	"github.com/tenure-project/tenure/internal/process"
	"github.com/tenure-project/tenure/internal/textfile"
)

// subject is all that is known of the controller under test. Paths start from its file's folder.
type subject struct {
	Name string `json:"name"`
	// Command finds the cluster in $KUBECONFIG. Each {{port}} in it is another free port.
	Command []string `json:"command"`
	// Setup are manifests to apply before it starts, as glob patterns.
	Setup []string `json:"setup"`
	// Pool is a template over poolSettings.
	Pool string `json:"pool"`

	dir string
}

// poolSettings are what a stage asks of the subject's one pool.
type poolSettings struct {
	Types []instanceType
	// Consolidate is Never, Empty or EmptyOrUnderutilized.
	Consolidate string
	// ExpireAfter is 0 for never.
	ExpireAfter time.Duration
	// Adopt is the label of nodes that are there already, if any.
	Adopt map[string]string
}

func loadSubject(file string) (*subject, error) {
	s := &subject{dir: filepath.Dir(file)}
	if err := textfile.Load(file, s); err != nil {
		return nil, err
	}
	if s.Name == "" || strings.ContainsAny(s.Name, `/\`) || len(s.Command) == 0 || s.Pool == "" {
		return nil, fmt.Errorf("%s: give a name (with no slash), a command and a pool", file)
	}
	if _, err := s.pool(poolSettings{Types: catalogue()}); err != nil {
		return nil, fmt.Errorf("%s: pool: %w", file, err)
	}
	return s, nil
}

func (s *subject) pool(settings poolSettings) ([]byte, error) { return render(s.Pool, settings) }

func (s *subject) setup() ([][]byte, error) {
	var manifests [][]byte
	for _, pattern := range s.Setup {
		files, _ := filepath.Glob(filepath.Join(s.dir, pattern)) // A bad pattern matches nothing.
		if len(files) == 0 {
			return nil, fmt.Errorf("setup: no file in %s matches %q", s.dir, pattern)
		}
		for _, file := range files {
			manifest, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			manifests = append(manifests, manifest)
		}
	}
	return manifests, nil
}

// command gives the controller the sandbox, and none of the caller's clusters or credentials.
func (s *subject) command(kubeconfig, home string) (*exec.Cmd, error) {
	words := make([]string, len(s.Command))
	for i, text := range s.Command {
		word, err := render(text, nil)
		if err != nil {
			return nil, fmt.Errorf("command: %w", err)
		}
		words[i] = string(word)
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = s.dir
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + home, "PATH=" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true"}
	return cmd, nil
}

func render(text string, data any) ([]byte, error) {
	parsed, err := template.New("").Funcs(template.FuncMap{"port": freePort}).Parse(text)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = parsed.Execute(&out, data)
	return out.Bytes(), err
}

func freePort() (string, error) {
	address, err := process.FreeAddress()
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(address)
	return port, err
}
