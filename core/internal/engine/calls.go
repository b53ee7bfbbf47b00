package engine

// callKey names a call, so that only one of its kind is under way and each backs off by itself.
type callKey struct {
	call    Call
	subject string
}
