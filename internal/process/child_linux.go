package process

import "syscall"

// childAttributes keeps the terminal's Ctrl-C from the child, so that its parent
// decides the order of stopping, and kills it if the parent dies first.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
