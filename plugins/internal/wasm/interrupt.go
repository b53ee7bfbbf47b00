package wasm

// emptyLoop is `loop end`. It does nothing but make wazero look at the deadline.
var emptyLoop = []byte{0x03, 0x40, 0x0b}

// appendInterruptible appends a function's instructions, with an empty loop
// wherever they could otherwise outlast the deadline.
//
// wazero looks at it only at the head of a loop. That leaves out the way into a
// recursion and the way back, and rows of instructions or WASI calls that each
// take as long as the memory is large.
func appendInterruptible(out []byte, in *reader) []byte {
	var code []byte
	var calls bool
	for len(in.data) > 0 {
		start := in.data
		kind := in.instruction()
		code = append(code, start[:len(start)-len(in.data)]...)
		if kind != briefInstruction {
			code = append(code, emptyLoop...)
		}
		calls = calls || kind == callInstruction
	}
	if calls {
		out = append(out, emptyLoop...)
	}
	return append(out, code...)
}

type instructionKind int

const (
	briefInstruction instructionKind = iota
	callInstruction
	// bulkInstruction works on a whole range of a memory or a table.
	bulkInstruction
)

// instruction passes over one instruction of WASM 2.0, and refuses any other.
func (r *reader) instruction() instructionKind {
	switch op := r.byte(); {
	case op == 0x10: // call
		r.skipNumbers(1)
		return callInstruction
	case op == 0x11: // call_indirect
		r.skipNumbers(2)
		return callInstruction
	case op <= 0x01, op == 0x05, op == 0x0b, op == 0x0f, op == 0x1a, op == 0x1b, op >= 0x45 && op <= 0xc4, op == 0xd1:
	case op <= 0x04, op == 0x0c, op == 0x0d, op >= 0x20 && op <= 0x26, op >= 0x3f && op <= 0x42, op == 0xd0, op == 0xd2:
		r.skipNumbers(1) // A block's type, a label, an index or an integer.
	case op == 0x0e: // br_table
		r.skipNumbers(r.count() + 1)
	case op == 0x1c: // select, with types
		r.skipNumbers(r.count())
	case op >= 0x28 && op <= 0x3e: // Loads and stores.
		r.skipNumbers(2)
	case op == 0x43: // f32.const
		r.skipBytes(4)
	case op == 0x44: // f64.const
		r.skipBytes(8)
	case op == 0xfc:
		return r.miscInstruction()
	case op == 0xfd:
		r.vectorInstruction()
	default:
		r.fail(errNewerWASM)
	}
	return briefInstruction
}

func (r *reader) miscInstruction() instructionKind {
	switch op := r.number(); op {
	case 8, 10, 12, 14: // memory.init, memory.copy, table.init, table.copy
		r.skipNumbers(2)
		return bulkInstruction
	case 11, 15, 17: // memory.fill, table.grow, table.fill
		r.skipNumbers(1)
		return bulkInstruction
	case 9, 13, 16: // data.drop, elem.drop, table.size
		r.skipNumbers(1)
	default:
		if op > 17 {
			r.fail(errNewerWASM)
		}
	}
	return briefInstruction
}

func (r *reader) vectorInstruction() {
	switch op := r.byte(); {
	case op >= 0x80:
		// wazero takes the second byte for an instruction of its own, and only 1 is a harmless one.
		if r.byte() != 1 {
			r.fail(errNewerWASM)
		}
	case op <= 11, op == 92, op == 93: // Loads and stores.
		r.skipNumbers(2)
	case op == 12, op == 13: // v128.const, i8x16.shuffle
		r.skipBytes(16)
	case op >= 21 && op <= 34: // Those of one lane.
		r.skipBytes(1)
	case op >= 84 && op <= 91: // Loads and stores of one lane.
		r.skipNumbers(2)
		r.skipBytes(1)
	}
}

// skipNumbers passes over numbers of any size and sign.
func (r *reader) skipNumbers(count uint64) {
	for count > 0 && r.err == nil {
		if r.byte() < 0x80 {
			count--
		}
	}
}

func (r *reader) skipBytes(count int) {
	for range count {
		r.byte()
	}
}
