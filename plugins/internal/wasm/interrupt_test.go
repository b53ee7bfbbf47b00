package wasm

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/sdk"
)

func TestTheDeadlineIsLookedAtAfterEachLongInstruction(t *testing.T) {
	// Operands hold the byte of a call wherever they can, which must not be taken for one.
	operands := func(count int) []byte { return bytes.Repeat([]byte{opCall}, count) }
	brief := slices.Concat(
		[]byte{opIf, noResult, opBr, opCall, opEnd, 0x0e, 2}, operands(3), []byte{0x1c, 1, i32, 0x28}, operands(2),
		constant(opI64Const, -1<<62), []byte{0x43}, operands(4), []byte{0x44}, operands(8), []byte{0xfc, 0, 0xfc, 16, opCall},
		[]byte{0xfd, 12}, operands(16), []byte{0xfd, 84}, operands(3), []byte{0xfd, 21, opCall, 0xfd, 16, 0xfd, 0xae, 1},
	)
	for _, c := range []struct{ before, long []byte }{
		{emptyLoop, []byte{opCall, 0x80, 0}},
		{emptyLoop, []byte{0x11, 1, 0}},
		{nil, []byte{0xfc, 8, 1, 0}},
		{nil, []byte{0xfc, 10, 0, 0}},
		{nil, []byte{0xfc, 11, 0}},
		{nil, []byte{0xfc, 12, 1, 0}},
		{nil, []byte{0xfc, 14, 0, 0}},
		{nil, []byte{0xfc, 15, 0}},
		{nil, []byte{0xfc, 17, 0}},
	} {
		in := &reader{data: slices.Concat(brief, c.long, brief)}
		assert.Equal(t, slices.Concat(c.before, brief, c.long, emptyLoop, brief), appendInterruptible(nil, in))
		assert.NoError(t, in.err)
	}
}

func TestWorkOnTheWayBackFromARecursionIsStopped(t *testing.T) {
	// Each of 50,000 calls fills 8 MiB before it returns. The hook would then clear the first byte.
	fill := slices.Concat(constant(opI32Const, pageSize), []byte{opI32Const, 0}, constant(opI32Const, 126*pageSize), []byte{0xfc, 11, 0})
	plugin, loaded := mustLoad(t, tiny{
		memoryPages: 127,
		hook:        slices.Concat(constant(opI32Const, 50_000), []byte{opCall, helperIndex, opI32Const, 0, opI32Const, 0, 0x3a, 0, 0, opUnreachable}),
		helper:      slices.Concat([]byte{opLocalGet, 0, opIf, noResult, opLocalGet, 0, opI32Const, 1, opI32Sub, opCall, helperIndex, opEnd}, fill),
	}.assemble(), t.TempDir())
	guest := <-loaded.idle
	loaded.idle <- guest
	first, _ := guest.module.Memory().Read(0, 1)

	loaded.limits.Timeout = 200 * time.Millisecond
	_, err := plugin.Candidate(t.Context(), &sdk.Input{})
	require.ErrorContains(t, err, "time limit of 200ms")
	assert.Equal(t, "{", string(first), "it ran to its end")
}
