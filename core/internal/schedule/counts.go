package schedule

import "math/bits"

// counts is a number for each domain, 0 at first. A plan reads those of thousands of tallies in no
// order, so it is a hash table in one array: a look-up misses the cache once, and a map's four times.
type counts struct {
	slots []slot
	// taken counts the slots that have a domain, and nonzero those whose number is not 0.
	taken, nonzero int
}

type slot struct {
	domain domain
	count  int32
}

func (c *counts) of(d domain) int32 {
	if c.nonzero == 0 {
		return 0
	}
	return c.find(d).count
}

// find returns the domain's slot, or the free one that it would get.
func (c *counts) find(d domain) *slot {
	const goldenRatio = 2654435769
	at := int(uint64(uint32(d)*goldenRatio) * uint64(len(c.slots)) >> 32)
	for c.slots[at].domain != d && c.slots[at].domain != 0 {
		at = (at + 1) & (len(c.slots) - 1)
	}
	return &c.slots[at]
}

// add returns the new number.
func (c *counts) add(d domain, change int32) int32 {
	if 2*c.taken >= len(c.slots) {
		c.rebuild()
	}
	s := c.find(d)
	if s.domain == 0 {
		s.domain, c.taken = d, c.taken+1
	}
	if s.count == 0 {
		c.nonzero++
	}
	if s.count += change; s.count == 0 {
		c.nonzero--
	}
	return s.count
}

// rebuild frees the slots whose numbers are 0, and leaves at least two thirds of all free.
func (c *counts) rebuild() {
	old := c.slots
	c.slots, c.taken = make([]slot, max(8, 1<<bits.Len(uint(3*c.nonzero)))), c.nonzero
	for _, s := range old {
		if s.count != 0 {
			*c.find(s.domain) = s
		}
	}
}
