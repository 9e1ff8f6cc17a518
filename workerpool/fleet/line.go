package fleet

import (
	"cmp"
	"slices"
)

// turns ranks groups by when they were last served. Zero is never.
type turns map[string]int

func (d *document) turns() turns {
	t := make(turns, len(d.Served))
	for i, group := range d.Served {
		t[group] = i + 1
	}
	return t
}

// compare is the order of service: priority, then turn, then age.
func (t turns) compare(a, b bid) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(t[a.Group], t[b.Group]), cmp.Compare(a.Since, b.Since))
}

// place is a bid's place in the line.
type place struct {
	bid
	member string
	index  int // among that member's bids
}

// line returns the next n bids to be served, in order. Every member works out
// the same line from the same document.
func (d *document) line(n int) []place {
	var rest, line []place
	for _, m := range d.Members {
		for i, b := range m.Bids {
			rest = append(rest, place{b, m.ID, i})
		}
	}
	turns, held := d.turns(), d.heldKeys()
	for len(line) < n {
		rest = slices.DeleteFunc(rest, func(p place) bool { return held[p.Key] })
		if len(rest) == 0 {
			break
		}
		next := slices.MinFunc(rest, func(a, b place) int { return turns.compare(a.bid, b.bid) })
		rest = slices.DeleteFunc(rest, func(p place) bool { return p == next })
		line = append(line, next)
		turns[next.Group] = len(d.Served) + len(line)
		held[next.Key] = next.Key != ""
	}
	return line
}
