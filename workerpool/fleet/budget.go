package fleet

import (
	"math"
	"slices"
	"time"
)

const (
	// wantTolerance is the relative change in a want that waits for the next
	// renewal instead of causing a write.
	wantTolerance = 0.05

	// roundingError is growth too small, relative to the total, to be real.
	roundingError = 1e-9
)

// ceiling is the total in force, taking this member's own view from memory.
// Zero is none.
func (s *state) ceiling(d *document) float64 {
	total := s.total
	for _, m := range d.Members {
		if m.ID != s.id {
			total = lowestStated(total, m.Total)
		}
	}
	return total
}

func (s *state) shareAt(now time.Time) (share float64, limited bool) {
	total := s.ceiling(s.doc)
	if s.leaving || !now.Before(s.deadline) {
		return 0, total > 0
	}
	return min(s.share, total), total > 0
}

// planBudget sets this member's want and share in next.
func (s *state) planBudget(next *document, renewing bool) {
	me, total := next.member(s.id), s.ceiling(next)
	me.Total = s.total
	want := min(s.want, total)
	if renewing || want == total || math.Abs(want-me.Want) > wantTolerance*me.Want {
		me.Want = want
	}

	var wants []float64
	unallocated := total
	for _, m := range next.Members {
		wants = append(wants, m.Want)
		if m.ID != s.id {
			unallocated -= m.Share
		}
	}
	published := me.Share
	fair := min(me.Want, waterLevel(wants, total))
	if grown := min(fair, unallocated); grown > published+roundingError*total {
		me.Share = grown
	} else {
		me.Share = min(published, fair)
	}
	// A cut applies before it is published, and growth only afterwards.
	s.share = min(published, me.Share)
}

// waterLevel is the most that any member gets in a max-min fair division.
func waterLevel(wants []float64, total float64) float64 {
	left := total
	for i, want := range slices.Sorted(slices.Values(wants)) {
		if level := left / float64(len(wants)-i); want > level {
			return level
		}
		left -= want
	}
	return total
}
