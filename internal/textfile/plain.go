package textfile

import (
	"bytes"
	"slices"
)

func printable(c byte) bool { return ' ' <= c && c <= '~' }
func digit(c byte) bool     { return '0' <= c && c <= '9' }
func letter(c byte) bool    { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// plainLength is how much of a line is surely one YAML scalar without quotes.
func plainLength(line []byte) int {
	switch first := line[0]; {
	case letter(first), digit(first), first == '/', first == '_':
	case bytes.HasPrefix(line, []byte("---")), bytes.HasPrefix(line, []byte("...")):
		return 0
	case first != '.' && (first != '-' || len(line) == 1 || line[1] == ' '):
		return 0
	}
	for i, c := range line {
		if !printable(c) || c == ':' && (i+1 == len(line) || line[i+1] == ' ') || c == '#' && line[i-1] == ' ' {
			return i
		}
	}
	return len(line)
}

// keyOf returns the plain key with which a line starts, or nil.
func keyOf(line []byte) []byte {
	// YAML's own limit is 1024.
	const longest = 1000
	if len(line) == 0 {
		return nil
	}
	if end := plainLength(line); 0 < end && end < min(len(line), longest) && line[end] == ':' && line[end-1] != ' ' {
		return line[:end]
	}
	return nil
}

// surelyText reports whether a plain scalar cannot be a number, a boolean or null.
func surelyText(value []byte) bool {
	switch first := value[0]; {
	case letter(first):
		return len(value) > len("false") || bytes.IndexByte([]byte("tfnyo"), first|0x20) < 0
	case '1' <= first && first <= '9':
		return bytes.Count(value, []byte(".")) > 1 || slices.ContainsFunc(value, func(c byte) bool { return letter(c) && c|0x20 != 'e' })
	default:
		return first == '/'
	}
}

func smallNumber(value []byte) bool {
	const mostDigits = 18
	return len(value) <= mostDigits && (value[0] != '0' || len(value) == 1) && !slices.ContainsFunc(value, func(c byte) bool { return !digit(c) })
}
