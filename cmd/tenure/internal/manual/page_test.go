package manual

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const (
	checkout = "../../../.."
	// helpPage is generated from --help.
	helpPage = "docs/cli.md"
)

// page is what the tests need of a Markdown file.
type page struct {
	// path is from the top of the checkout.
	path    string
	blocks  []block
	spans   []string
	links   []string
	anchors map[string]bool
}

// block is a block of code, whose first line is, say, ```yaml file=pool.yaml.
type block struct {
	page, section string
	line          int
	language      string
	options       map[string]string
	text          string
}

func (b block) String() string { return fmt.Sprintf("%s:%d", b.page, b.line) }

func (b block) has(option string) bool {
	_, found := b.options[option]
	return found
}

func readPages(t *testing.T) []page {
	pages := []page{readPage(t, "README.md"), readPage(t, "CONTRIBUTING.md")}
	err := filepath.WalkDir(filepath.Join(checkout, "docs"), func(path string, _ os.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, readPage(t, strings.TrimPrefix(path, checkout+"/")))
		}
		return err
	})
	require.NoError(t, err)
	return pages
}

func readPage(t *testing.T, path string) page {
	source, err := os.ReadFile(filepath.Join(checkout, path))
	require.NoError(t, err)
	p, section := page{path: path, anchors: map[string]bool{}}, ""
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	err = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			section = p.addAnchor(textOf(node, source))
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.CodeSpan:
			p.spans = append(p.spans, textOf(node, source))
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			b := blockOf(node, source)
			b.page, b.section = path, section
			p.blocks = append(p.blocks, b)
		}
		return ast.WalkContinue, nil
	})
	require.NoError(t, err)
	return p
}

func blockOf(node ast.Node, source []byte) block {
	b := block{options: map[string]string{}, text: string(node.Lines().Value(source))}
	if node.Lines().Len() > 0 {
		b.line = bytes.Count(source[:node.Lines().At(0).Start], []byte("\n"))
	}
	if fenced, ok := node.(*ast.FencedCodeBlock); ok && fenced.Info != nil {
		words := strings.Fields(string(fenced.Info.Value(source)))
		b.language = words[0]
		for _, word := range words[1:] {
			key, value, _ := strings.Cut(word, "=")
			b.options[key] = value
		}
	}
	return b
}

func textOf(node ast.Node, source []byte) (all string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all += textOf(child, source)
	}
	return all
}

var notInAnAnchor = regexp.MustCompile(`[^\p{L}\p{N} _-]`)

// addAnchor names a heading as GitHub does.
func (p page) addAnchor(heading string) string {
	stem := strings.ReplaceAll(notInAnAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := stem
	for n := 1; p.anchors[anchor]; n++ {
		anchor = fmt.Sprintf("%s-%d", stem, n)
	}
	p.anchors[anchor] = true
	return anchor
}
