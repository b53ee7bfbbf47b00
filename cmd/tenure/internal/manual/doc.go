// Package manual holds only tests. They run what README.md and docs/ show, as a
// reader would; docs/architecture.md says how to write a block for them.
package manual
