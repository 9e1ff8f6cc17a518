package fleet

import (
	"cmp"
	"slices"

	"github.com/google/btree"
)

// A member publishes this much of its queue, whatever the backlog.
const (
	bidsPerGroup = 3
	maxBidGroups = 8
)

// waiter is a call of Acquire.
type waiter struct {
	bid
	alone   bool
	arrival uint64     // breaks ties
	waiting bool       // it is in the queue
	granted chan *Slot // has room for the one slot
}

func newWaiter(c Claim) *waiter {
	return &waiter{bid: bid{c.Key, c.Group, c.Priority, c.Since.UnixMicro()}, alone: c.Alone, granted: make(chan *Slot, 1)}
}

type waiters = btree.BTreeG[*waiter]

func newWaiters(spare *btree.FreeListG[*waiter]) *waiters {
	const degree = 8
	return btree.NewWithFreeListG(degree, func(a, b *waiter) bool {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Since, b.Since), cmp.Compare(a.arrival, b.arrival)) < 0
	}, spare)
}

// queue holds this member's waiters in three tiers, each of which passes only
// its leaders to the next. So a change costs O(log n), and neither a crowd on
// one key nor a crowd of groups has to be walked to find the best bids.
type queue struct {
	byKey   map[string]*waiters
	byGroup map[string]*waiters // each key's leader, and waiters with no key
	leaders *waiters            // of each group

	spare    *btree.FreeListG[*waiter]
	arrivals uint64
}

func newQueue() *queue {
	spare := btree.NewFreeListG[*waiter](btree.DefaultFreeListSize)
	return &queue{byKey: map[string]*waiters{}, byGroup: map[string]*waiters{}, leaders: newWaiters(spare), spare: spare}
}

func (q *queue) empty() bool { return q.leaders.Len() == 0 }

func (q *queue) add(w *waiter) {
	q.arrivals++
	w.arrival, w.waiting = q.arrivals, true
	q.editKey(w, (*waiters).ReplaceOrInsert)
}

func (q *queue) remove(w *waiter) {
	w.waiting = false
	q.editKey(w, (*waiters).Delete)
}

// edit inserts or deletes a waiter.
type edit func(*waiters, *waiter) (*waiter, bool)

func (q *queue) editKey(w *waiter, e edit) {
	if w.Key == "" {
		q.editGroup(w, e)
		return
	}
	q.editTier(q.byKey, w.Key, w, e, q.editGroup)
}

func (q *queue) editGroup(w *waiter, e edit) {
	q.editTier(q.byGroup, w.Group, w, e, func(leader *waiter, e edit) { e(q.leaders, leader) })
}

// editTier edits one set of a tier, and tells the next tier if its leader changed.
func (q *queue) editTier(tier map[string]*waiters, name string, w *waiter, e edit, next func(*waiter, edit)) {
	set := tier[name]
	if set == nil {
		set = newWaiters(q.spare)
		tier[name] = set
	}
	was, _ := set.Min()
	e(set, w)
	is, _ := set.Min()
	if is == nil {
		delete(tier, name)
	}
	if was != is && was != nil {
		next(was, (*waiters).Delete)
	}
	if was != is && is != nil {
		next(is, (*waiters).ReplaceOrInsert)
	}
}

// firstFor returns the best waiter with this key, or nil.
func (q *queue) firstFor(key string) *waiter {
	set := q.byKey[key]
	if set == nil {
		return nil
	}
	w, _ := set.Min()
	return w
}

// best returns the waiters to publish as bids: the first few of the groups that
// d would serve first. It leaves out held keys, those already granted, and any
// that do not outrank floor, if there is one.
func (q *queue) best(d *document, granted map[*waiter]string, floor *waiter) []*waiter {
	held := d.heldKeys()
	tooLow := func(w *waiter) bool { return floor != nil && w.Priority <= floor.Priority }
	// A group can drop behind its leader's rank only by having been served or
	// by having a slot, so the best are among this many.
	enough := maxBidGroups + len(d.Served) + len(d.Slots)
	var groups [][]*waiter
	q.leaders.Ascend(func(leader *waiter) bool {
		var few []*waiter
		q.byGroup[leader.Group].Ascend(func(w *waiter) bool {
			if !tooLow(w) && !held[w.Key] && granted[w] == "" {
				few = append(few, w)
			}
			return !tooLow(w) && len(few) < bidsPerGroup
		})
		if len(few) > 0 {
			groups = append(groups, few)
		}
		return !tooLow(leader) && len(groups) < enough
	})
	turns := d.turns()
	slices.SortStableFunc(groups, func(a, b []*waiter) int { return turns.compare(a[0].bid, b[0].bid) })
	return slices.Concat(groups[:min(len(groups), maxBidGroups)]...)
}
