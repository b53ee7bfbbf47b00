package manual

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/cmd/tenure/internal/cli"
)

func TestLinksLeadSomewhere(t *testing.T) {
	pages := readPages(t)
	for _, p := range pages {
		for _, link := range p.links {
			target, err := url.Parse(link)
			require.NoError(t, err, p.path)
			if target.IsAbs() {
				continue
			}
			path := p.path
			if target.Path != "" {
				path = filepath.Join(filepath.Dir(p.path), target.Path)
			}
			if assert.NoError(t, exists(path), "%s links to %s", p.path, link) && target.Fragment != "" {
				assert.True(t, readPage(t, path).anchors[target.Fragment], "%s links to %s, but there is no such heading", p.path, link)
			}
		}
	}
	for _, p := range pages[1:] {
		assert.Contains(t, pages[0].links, p.path, "the README lists every page")
	}
}

var pathInCheckout = regexp.MustCompile(`^(cmd|core|deploy|docs|examples|hack|internal|plugins|providers|sdk)/[\w./-]+$`)

func TestProseNamesWhatExists(t *testing.T) {
	for _, p := range readPages(t) {
		for _, span := range p.spans {
			var err error
			switch words := strings.Fields(span); {
			case pathInCheckout.MatchString(span):
				err = exists(span)
			case len(words) < 2:
			case words[0] == "tenure":
				err = isTenureCommand(words[1:])
			case words[0] == "make":
				err = hasMakeTargets(words)
			case words[0] == "go" && words[1] == "test":
				err = findsTests(words)
			}
			assert.NoError(t, err, "%s: `%s`", p.path, span)
		}
	}
}

func exists(path string) error {
	_, err := os.Stat(filepath.Join(checkout, path))
	return err
}

var subcommand = regexp.MustCompile(`^[a-z]+$`)

// isTenureCommand checks names alone, since prose leaves out values and has placeholders.
func isTenureCommand(args []string) error {
	root := cli.NewRoot()
	root.InitDefaultCompletionCmd()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	if cmd.HasSubCommands() && len(rest) > 0 && subcommand.MatchString(rest[0]) {
		return fmt.Errorf("%s has no command %s", cmd.CommandPath(), rest[0])
	}
	cmd.InitDefaultHelpFlag()
	for _, word := range rest {
		name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
		long, short := strings.HasPrefix(word, "--"), len(word) == 2 && word[0] == '-'
		if long && cmd.Flag(name) == nil || short && cmd.Flags().ShorthandLookup(name) == nil {
			return fmt.Errorf("%s has no flag %s", cmd.CommandPath(), word)
		}
	}
	return nil
}
