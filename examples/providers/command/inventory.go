package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"time"

	"sigs.k8s.io/yaml"
)

const (
	maxFileSize    = 4 << 20
	maxOutput      = 4 << 10
	commandTimeout = 20 * time.Second
)

// inventory is machines.yaml. The commands are not in the pool's providerConfig,
// or whoever may edit a pool could run any program as Tenure. Nor do they take
// a Node's labels, which its own kubelet can set.
type inventory struct {
	Query    command `json:"query"`
	Reboot   command `json:"reboot"`
	PowerOff command `json:"powerOff"`

	WhenOn  *regexp.Regexp `json:"whenOn"`
	WhenOff *regexp.Regexp `json:"whenOff"`

	// Machines holds each machine's values, by providerID.
	Machines map[string]map[string]string `json:"machines"`
}

// command is a program and its arguments.
type command []string

var placeholder = regexp.MustCompile(`\{\{\s*(.*?)\s*\}\}`)

func readInventory(path string) (*inventory, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	inv, err := parseInventory(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return inv, nil
}

func parseInventory(text []byte) (*inventory, error) {
	if len(text) > maxFileSize {
		return nil, errors.New("it is larger than 4 MiB")
	}
	// In two steps, since yaml.Unmarshal would quietly make "false" of a bare off.
	text, err := yaml.YAMLToJSONStrict(text)
	if err != nil {
		return nil, err
	}
	var inv inventory
	if err := decodeStrictly(text, &inv); err != nil {
		return nil, err
	}
	return &inv, inv.check()
}

func decodeStrictly(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("%s: a %s does not belong here: write each command as a list, and quote numbers and words such as off", wrong.Field, wrong.Value)
	}
	return err
}

func (inv *inventory) check() error {
	switch {
	case len(inv.Query) == 0 || len(inv.PowerOff) == 0:
		return errors.New("query and powerOff: give each a program and its arguments")
	case inv.WhenOn == nil || inv.WhenOff == nil || inv.WhenOn.MatchString("") || inv.WhenOff.MatchString(""):
		return errors.New("whenOn and whenOff: give each a regular expression that empty output does not match")
	case len(inv.Machines) == 0:
		return errors.New("machines: list at least one, by its Node's spec.providerID")
	}
	for _, id := range slices.Sorted(maps.Keys(inv.Machines)) {
		for _, word := range slices.Concat(inv.Query, inv.Reboot, inv.PowerOff) {
			for _, match := range placeholder.FindAllStringSubmatch(word, -1) {
				if inv.value(id, match[1]) == "" {
					return fmt.Errorf("machines: %q has no value for %q", id, match[0])
				}
			}
		}
	}
	return nil
}

func (inv *inventory) value(id, name string) string {
	if name == "providerID" {
		return id
	}
	return inv.Machines[id][name]
}

// run returns the start of what the command printed on stdout. A value stays
// within its own argument, whatever it holds.
func (inv *inventory) run(ctx context.Context, c command, id string) (string, error) {
	words := make([]string, len(c))
	for i, word := range c {
		words[i] = placeholder.ReplaceAllStringFunc(word, func(match string) string {
			return inv.value(id, placeholder.FindStringSubmatch(match)[1])
		})
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var stdout, stderr capped
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	if err := cmd.Run(); err != nil {
		// The arguments are left out, since they may hold a password.
		return "", fmt.Errorf("%s for %s: %w: %s", words[0], id, err, bytes.TrimSpace(stderr))
	}
	return string(bytes.TrimSpace(stdout)), nil
}

// capped keeps the first maxOutput bytes.
type capped []byte

func (c *capped) Write(p []byte) (int, error) {
	*c = append(*c, p[:min(len(p), maxOutput-len(*c))]...)
	return len(p), nil
}
