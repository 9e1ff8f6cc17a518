package fleet

import (
	"maps"
	"slices"
	"strconv"
	"time"
)

// How often a member reads the document, by what it is waiting for. One that
// waits for nothing only renews.
const (
	frontPoll  = 20 * time.Millisecond  // the next free slot may be ours
	budgetPoll = 100 * time.Millisecond // another member may need some of our share
	queuePoll  = 250 * time.Millisecond // well within courtesy
	wantPoll   = time.Second            // another member may bring a ceiling

	infoDelay = time.Second // the least time between writes made only for Info
)

// state is one member's side of the protocol. It does no I/O and reads no
// clock: plan proposes the next document, and observe takes in a stored one.
type state struct {
	id, name string
	lease    time.Duration

	// What the caller has asked for.
	limit       int
	info        string
	want, total float64
	leaving     bool
	queue       *queue
	slots       map[string]*Slot // by tenure, until the document no longer has them as ours
	reaped      map[string]bool  // orphans whose work has ended

	// What is known of the pool.
	doc       *document
	confirmed time.Time           // when doc was last known to be current
	beats     map[string]sighting // by member
	keptFor   map[string]sighting // members that a free slot is being kept for

	writes      uint64
	pending     *write    // sent, with its outcome unknown
	renewed     time.Time // when the last write that won was sent
	deadline    time.Time // slots and share are ours until then
	share       float64
	clearingFor *waiter // see offers
	nearFront   bool
}

// sighting is a member's beat, and since when on our clock it has stood.
type sighting struct {
	beat  string
	since time.Time
}

// write is a proposed document, and what follows here if it is stored.
type write struct {
	base   string // the revision that it replaces
	doc    *document
	sent   time.Time          // no later than its first sending
	grants map[*waiter]string // to tenure IDs
}

func newState(id string, opts Options) *state {
	return &state{
		id: id, name: opts.Member, lease: opts.Lease, limit: opts.Limit, info: opts.Info,
		queue: newQueue(), slots: map[string]*Slot{}, reaped: map[string]bool{},
		doc: &document{}, keptFor: map[string]sighting{},
	}
}

// margin is the time between a holder giving up and others moving in. It
// covers the holder's stopping, and clocks that tick at different rates.
func (s *state) margin() time.Duration { return s.lease / 6 }

func (s *state) renewal() time.Duration { return s.lease / 4 }

func (s *state) joined() bool { return s.doc.member(s.id) != nil }

// plan returns the write that this member should make, or nil. It starts from
// the stored document each time, so a write that loses needs no undoing.
func (s *state) plan(now time.Time) *write {
	s.lapse(now)
	// The write succeeds only if the document, and so each beat, still stands.
	next := s.withoutExpired(now)
	s.writes++
	next.revision = s.id + "." + strconv.FormatUint(s.writes, 10)
	w := &write{base: s.doc.revision, doc: next, sent: now, grants: map[*waiter]string{}}
	s.planSlots(next, now)
	if s.leaving {
		if !s.joined() {
			return nil
		}
		next.drop(s.id)
		return w
	}

	if !s.joined() {
		next.Members = append(next.Members, member{standing: standing{ID: s.id, Name: s.name, Lease: s.lease}})
	}
	me := next.member(s.id)
	me.Limit = s.limit
	renewing := !now.Before(s.writeDue())
	s.planBudget(next, renewing)
	s.planClaims(w)
	if !renewing && next.equal(s.doc) {
		return nil
	}
	me.Beat, me.Seen, me.Info = next.revision, now.UnixMicro(), s.info
	return w
}

// withoutExpired copies the document, less the other members whose beats would
// have stood for their whole lease by the given time.
func (s *state) withoutExpired(at time.Time) *document {
	d := s.doc.clone()
	for _, m := range s.doc.Members {
		if m.ID != s.id && at.Sub(s.beats[m.ID].since) >= m.Lease {
			d.drop(m.ID)
		}
	}
	return d
}

// planSlots brings pins up to date, and gives up slots and reaped orphans.
func (s *state) planSlots(next *document, now time.Time) {
	for i, t := range next.Slots {
		if slot := s.slots[t.ID]; slot != nil {
			next.Slots[i].Pin = slot.wantedPin
		}
	}
	next.vacate(func(t tenure) bool {
		slot := s.slots[t.ID]
		if slot == nil {
			return t.Member == s.id // granted, but never handed out
		}
		return slot.released || slot.over() && now.Sub(slot.ended) >= s.margin()
	})
	next.Slots = slices.DeleteFunc(next.Slots, func(t tenure) bool { return s.reaped[t.ID] })
}

// observe takes in a document that was current at some time between asked and
// now. It returns the pending write if that is now known to have won.
func (s *state) observe(doc *document, asked, now time.Time) (won *write) {
	s.lapse(now) // first, so that a late renewal revives nothing
	s.doc, s.confirmed = doc, asked
	beats := make(map[string]sighting, len(doc.Members))
	for _, m := range doc.Members {
		if beats[m.ID] = s.beats[m.ID]; beats[m.ID].beat != m.Beat {
			beats[m.ID] = sighting{m.Beat, now}
		}
	}
	s.beats = beats

	me := doc.member(s.id)
	// While its base stands, a write that seemed to fail may yet arrive.
	if w := s.pending; w != nil && doc.revision != w.base {
		s.pending = nil
		if me != nil && me.Beat == w.doc.revision {
			won, s.renewed, s.share = w, w.sent, me.Share
			s.deadline = w.sent.Add(s.lease - s.margin())
		}
	}
	if me == nil {
		s.deadline = time.Time{}
	}
	for id, slot := range s.slots {
		if t := doc.slot(id); t != nil && t.Member == s.id {
			slot.pin = t.Pin
		} else {
			slot.end(now, ErrLost)
			delete(s.slots, id)
		}
	}
	maps.DeleteFunc(s.reaped, func(id string, _ bool) bool { return doc.slot(id) == nil })
	return won
}

// handOut gives the slots that w won to their claims. Any that have become
// unfit to use meanwhile are given back by the next plan.
func (s *state) handOut(w *write, now time.Time, owner *Pool) {
	limitFell := s.limit != w.doc.member(s.id).Limit && s.limit != 0 && s.limit < len(w.doc.Slots)
	if limitFell || s.leaving || !now.Before(s.deadline) {
		return
	}
	for claim, id := range w.grants {
		if t := s.doc.slot(id); t != nil && claim.waiting {
			s.queue.remove(claim)
			s.slots[id] = newSlot(owner, *t)
			claim.granted <- s.slots[id]
		}
	}
}

// lapse ends every slot if the lease has run out.
func (s *state) lapse(now time.Time) {
	if now.Before(s.deadline) {
		return
	}
	for _, slot := range s.slots {
		slot.end(s.deadline, ErrLost)
	}
}

// writeDue is when this member must write even if nothing else changes.
func (s *state) writeDue() time.Time {
	if me := s.doc.member(s.id); me != nil && me.Info != s.info {
		return s.renewed.Add(min(infoDelay, s.renewal()))
	}
	return s.renewed.Add(s.renewal())
}

// readDue is when this member should next look at the document.
func (s *state) readDue() time.Time {
	poll := s.renewal()
	switch {
	case s.nearFront && len(s.doc.Members) > 1:
		poll = frontPoll
	case s.want > 0 && s.ceiling(s.doc) > 0:
		poll = budgetPoll
	case !s.queue.empty():
		poll = queuePoll
	case s.want > 0:
		poll = wantPoll
	}
	return s.confirmed.Add(poll)
}

// mayWriteUnread reports whether the document is unlikely to have changed. A
// lone member that is busy still reads, which leaves a newcomer gaps to join in.
func (s *state) mayWriteUnread(now time.Time) bool {
	return len(s.doc.Members) == 1 && s.joined() && now.Sub(s.renewed) > frontPoll
}
