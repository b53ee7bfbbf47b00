//go:build !linux

package process

import "syscall"

// childAttributes leaves the child in its parent's process group: only Linux
// can tie it to the parent's life, and here the terminal must reach it instead.
func childAttributes() *syscall.SysProcAttr { return nil }
