// Package manual holds only tests. They run what README.md, CONTRIBUTING.md and docs/ show,
// as a reader would; CONTRIBUTING.md says how to write a block for them.
package manual
