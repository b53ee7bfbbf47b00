package view

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// SpecDigest is the same for two copies of a pool's spec, however their files were laid out.
func (p *Pool) SpecDigest() string {
	// The settings of plugins and providers are raw JSON, whose keys only a second encoding puts in order.
	var spec any
	text, _ := json.Marshal(p.Spec) // What was decoded can be encoded.
	_ = json.Unmarshal(text, &spec)
	text, _ = json.Marshal(spec)
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}
