package nodelabels

import (
	"path"
	"slices"
	"strings"
)

var asWords = strings.NewReplacer(".", "-", "_", "-")

// NamesNode reports whether a label's value holds the node's name, its hostname, its address as EC2 spells that in a name, or its instance's ID.
func NamesNode(value, name, hostname, providerID string) bool {
	words := "-" + asWords.Replace(value) + "-"
	short, _, _ := strings.Cut(name, ".")
	return slices.ContainsFunc([]string{strings.TrimPrefix(short, "ip-"), hostname, path.Base(providerID)}, func(id string) bool {
		return id != "" && id != "." && strings.Contains(words, "-"+asWords.Replace(id)+"-")
	})
}
