package wasm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// The limits that the WebAssembly JavaScript API sets, or less.
const (
	maxTableEntries = 1 << 20
	maxLocals       = 50_000
)

const (
	customSection    = 0
	tableSection     = 4
	startSection     = 8
	codeSection      = 10
	dataCountSection = 12
)

var (
	header = []byte("\x00asm\x01\x00\x00\x00")

	errMalformed = errors.New("it is not a valid WASM module: it may have been cut short, or saved as text")
	errNewerWASM = errors.New("it has an instruction that WASM 2.0 lacks: build it without threads, exceptions, tail calls or other later features")
)

// harden closes two ways past wazero's limits.
//
// Its deadline leaves out code without a loop; see appendInterruptible. Its
// memory limit leaves out tables, which one instruction can grow to 32 GiB; each
// gets a maximum. Custom sections, whose offsets would now be wrong, are dropped.
func harden(module []byte) ([]byte, error) {
	rest, ok := bytes.CutPrefix(module, header)
	if !ok && bytes.HasPrefix(module, []byte("\x00asm\x0d")) {
		return nil, errors.New("it is a WASM component, not a module: build it for wasip1 or wasm32-unknown-unknown")
	}
	if !ok {
		return nil, errMalformed
	}
	in := &reader{data: rest}
	out := append(make([]byte, 0, len(module)), header...)
	for len(in.data) > 0 && in.err == nil {
		id, section := in.byte(), &reader{data: in.sized()}
		content := section.data
		switch id {
		case customSection:
			continue
		case tableSection:
			content = boundTables(section)
		case codeSection:
			content = interruptFunctions(section)
		case startSection, dataCountSection:
		default:
			section.count() // wazero allocates by it before reading on.
		}
		in.fail(section.err)
		out = appendSized(append(out, id), content)
	}
	return out, in.err
}

func boundTables(in *reader) []byte {
	count := in.count()
	out := binary.AppendUvarint(nil, count)
	for range count {
		kind, hasMaximum := in.byte(), in.byte()
		least, most := in.number(), maxTableEntries/count
		if hasMaximum == 1 {
			most = min(most, in.number())
		}
		if hasMaximum > 1 {
			in.fail(errMalformed)
		}
		if least > maxTableEntries/count {
			in.fail(fmt.Errorf("its tables are past the limit of %d entries", maxTableEntries))
		}
		out = binary.AppendUvarint(binary.AppendUvarint(append(out, kind, 1), least), most)
	}
	return append(out, in.data...)
}

func interruptFunctions(in *reader) []byte {
	count := in.count()
	out := binary.AppendUvarint(make([]byte, 0, len(in.data)), count)
	for range count {
		whole := in.sized()
		body, locals := &reader{data: whole}, uint64(0)
		for range body.count() {
			locals += body.number()
			if kind := body.byte(); kind < 0x6f { // A type of more than one byte, which WASM 2.0 lacks.
				body.fail(errMalformed)
			}
		}
		if locals > maxLocals {
			body.fail(fmt.Errorf("a function of it is past the limit of %d locals", maxLocals))
		}
		declarations := bytes.Clone(whole[:len(whole)-len(body.data)])
		out = appendSized(out, appendInterruptible(declarations, body))
		in.fail(body.err)
	}
	return append(out, in.data...)
}

func appendSized(out, content []byte) []byte {
	return append(binary.AppendUvarint(out, uint64(len(content))), content...)
}

// reader reads WASM's binary format. After its first error it gives zeros.
type reader struct {
	data []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil && err != nil {
		r.data, r.err = nil, err
	}
}

func (r *reader) byte() byte {
	if len(r.data) == 0 {
		r.fail(errMalformed)
		return 0
	}
	b := r.data[0]
	r.data = r.data[1:]
	return b
}

func (r *reader) number() uint64 {
	value, size := binary.Uvarint(r.data)
	if size <= 0 || value >= 1<<32 {
		r.fail(errMalformed)
		return 0
	}
	r.data = r.data[size:]
	return value
}

// count reads the length of a list, each item of which takes a byte at least.
func (r *reader) count() uint64 {
	count := r.number()
	if count > uint64(len(r.data)) {
		r.fail(errMalformed)
		return 0
	}
	return count
}

func (r *reader) sized() []byte {
	size := r.count()
	content := r.data[:size]
	r.data = r.data[size:]
	return content
}
