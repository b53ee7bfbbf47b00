package guest

import (
	"slices"
	"unsafe"

	"github.com/tenure-project/tenure/sdk"
)

// Tenure writes and reads these between calls; the variables keep them alive.
var input, output []byte

func address(buffer []byte) uint32 { return uint32(uintptr(unsafe.Pointer(unsafe.SliceData(buffer)))) }

func send(data []byte) uint64 {
	output = data
	return uint64(address(output))<<32 | uint64(len(output))
}

//go:wasmexport tenure_alloc
func exportAlloc(size uint32) uint32 {
	input = slices.Grow(input[:0], int(size))[:size]
	return address(input)
}

//go:wasmexport tenure_manifest
func exportManifest() uint64 { return send(manifestJSON()) }

//go:wasmexport tenure_repair
func exportRepair(_, size uint32) uint64 { return send(reply(sdk.HookRepair, input[:size])) }

//go:wasmexport tenure_expiration
func exportExpiration(_, size uint32) uint64 { return send(reply(sdk.HookExpiration, input[:size])) }

//go:wasmexport tenure_candidate
func exportCandidate(_, size uint32) uint64 { return send(reply(sdk.HookCandidate, input[:size])) }

//go:wasmexport tenure_validate
func exportValidate(_, size uint32) uint64 { return send(reply(sdk.HookValidate, input[:size])) }
