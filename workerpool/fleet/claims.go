package fleet

import (
	"maps"
	"slices"
	"strconv"
	"time"
)

const (
	// courtesy is how long a free slot is kept for another member's bid.
	courtesy = time.Second

	// maxGrants bounds the work of planning one write. More follow in the next.
	maxGrants = 64

	// maxFront caps how many places beyond the free slots count as the front of
	// the line. Below it that is the limit, as all slots may end together.
	maxFront = 8
)

// planClaims takes the slots that are due to this member, and sets its bids.
func (s *state) planClaims(w *write) {
	s.clearIgnoredBids(w.doc, w.sent)
	s.adoptOrphans(w)
	mine := func(p place) bool { return p.member == s.id }
	for {
		offers := s.offers(w)
		me := w.doc.member(s.id)
		me.Bids = nil
		for _, offer := range offers {
			me.Bids = append(me.Bids, offer.bid)
		}
		free := w.doc.free()
		line := w.doc.line(free + min(w.doc.limit(), maxFront))
		winners := line[:min(free, len(line))]
		won := find(winners, mine)
		if won == nil || len(w.grants) >= maxGrants {
			s.nearFront = slices.ContainsFunc(line, mine)
			s.timeWinners(winners, w.sent)
			return
		}
		claim := offers[won.index]
		if held, _ := w.doc.load(s.id); claim.alone && held > 0 {
			s.clearingFor = claim
			continue
		}
		w.doc.Slots = append(w.doc.Slots, s.grant(w, claim, ""))
		w.doc.serve(claim.Group)
	}
}

// grant records in w that claim gets a slot, and returns its tenure.
func (s *state) grant(w *write, claim *waiter, pin string) tenure {
	id := w.doc.revision + "." + strconv.Itoa(len(w.grants))
	w.grants[claim] = id
	return tenure{ID: id, Member: s.id, Key: claim.Key, Group: claim.Group, Pin: pin, Alone: claim.alone, Taken: w.sent.UnixMicro()}
}

// adoptOrphans gives each orphan to a waiter with its key. Only the promise to
// run alone holds that up.
func (s *state) adoptOrphans(w *write) {
	for i, t := range w.doc.Slots {
		claim := s.queue.firstFor(t.Key)
		if !t.orphaned() || claim == nil {
			continue
		}
		switch held, alone := w.doc.load(s.id); {
		case alone:
			return
		case !claim.alone || held == 0:
			w.doc.Slots[i] = s.grant(w, claim, t.Pin)
		case s.clearingFor == nil:
			s.clearingFor = claim
		}
	}
}

// offers returns the waiters that this member is in a position to run.
//
// Once the turn of a claim that must run alone has come, the member lets its
// other slots end and bids for nothing that does not outrank the claim. So the
// claim does not starve, and other members use the slots meanwhile.
func (s *state) offers(w *write) []*waiter {
	held, alone := w.doc.load(s.id)
	if alone {
		return nil
	}
	if c := s.clearingFor; c != nil {
		keyInUse := func(t tenure) bool { return c.Key != "" && t.Key == c.Key && !t.orphaned() }
		if !c.waiting || slices.ContainsFunc(w.doc.Slots, keyInUse) {
			s.clearingFor = nil
		}
	}
	offers := s.queue.best(w.doc, w.grants, s.clearingFor)
	if s.clearingFor != nil && held == 0 {
		offers = append(offers, s.clearingFor)
	}
	return offers
}

// timeWinners notes since when each other member has had a free slot kept for
// it while this one waits.
func (s *state) timeWinners(winners []place, now time.Time) {
	if s.queue.empty() {
		clear(s.keptFor)
		return
	}
	maps.DeleteFunc(s.keptFor, func(id string, kept sighting) bool {
		// One that is overdue stays so until the member writes again.
		return now.Sub(kept.since) < courtesy && !slices.ContainsFunc(winners, func(p place) bool { return p.member == id })
	})
	for _, p := range winners {
		if _, timing := s.keptFor[p.member]; !timing && p.member != s.id {
			s.keptFor[p.member] = sighting{s.beats[p.member].beat, now}
		}
	}
}

// clearIgnoredBids removes the bids of members that left a slot untaken, so
// that a dead member costs the pool one wait in all. A live one bids again.
func (s *state) clearIgnoredBids(next *document, now time.Time) {
	for id, kept := range s.keptFor {
		if m := next.member(id); m == nil || m.Beat != kept.beat {
			delete(s.keptFor, id)
		} else if now.Sub(kept.since) >= courtesy {
			m.Bids = nil
		}
	}
}
