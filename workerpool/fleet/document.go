package fleet

import (
	"cmp"
	"slices"
	"time"
)

const (
	// format is the version of the stored document.
	format = 1

	// maxServed bounds the memory of turns. A group that falls off the end was
	// the least recently served, and goes on being treated so.
	maxServed = 128
)

// document is all that the members of a pool share.
type document struct {
	Format  int      `json:"format"`
	Members []member `json:"members,omitempty"`
	Slots   []tenure `json:"slots,omitempty"`
	Served  []string `json:"served,omitempty"` // groups, least recently served first

	revision string // never repeats; empty if there is no row
}

// member is one process's entry. Others may remove it or clear its bids, and
// change nothing else.
type member struct {
	standing
	Bids []bid `json:"bids,omitempty"`
}

// standing is the comparable part of a member.
type standing struct {
	ID    string        `json:"id"` // random, so that a restart under the same name is a stranger
	Name  string        `json:"name"`
	Beat  string        `json:"beat"` // the revision of its last write
	Lease time.Duration `json:"lease_ns"`
	Seen  int64         `json:"seen_us"` // for display only
	Limit int           `json:"limit,omitempty"`
	Info  string        `json:"info,omitempty"`
	Total float64       `json:"total,omitempty"`
	Want  float64       `json:"want,omitempty"`
	Share float64       `json:"share,omitempty"`
}

// bid is a waiting claim, as other members see it.
type bid struct {
	Key      string `json:"key,omitempty"`
	Group    string `json:"group,omitempty"`
	Priority int    `json:"priority,omitempty"`
	Since    int64  `json:"since_us"`
}

// tenure is a taken slot.
type tenure struct {
	ID     string `json:"id"`               // new at each grant or adoption
	Member string `json:"member,omitempty"` // empty for an orphan
	Key    string `json:"key,omitempty"`
	Group  string `json:"group,omitempty"`
	Pin    string `json:"pin,omitempty"`
	Alone  bool   `json:"alone,omitempty"`
	Taken  int64  `json:"taken_us"` // for display only
}

func (t tenure) orphaned() bool { return t.Member == "" }

// clone returns a copy to edit. Bids are shared: replace them, never edit them.
func (d *document) clone() *document {
	return &document{format, slices.Clone(d.Members), slices.Clone(d.Slots), slices.Clone(d.Served), d.revision}
}

func (d *document) equal(other *document) bool {
	return slices.Equal(d.Slots, other.Slots) && slices.Equal(d.Served, other.Served) &&
		slices.EqualFunc(d.Members, other.Members, func(a, b member) bool {
			return a.standing == b.standing && slices.Equal(a.Bids, b.Bids)
		})
}

// member returns the entry with this ID, or nil.
func (d *document) member(id string) *member {
	return find(d.Members, func(m member) bool { return m.ID == id })
}

// slot returns the tenure with this ID, or nil.
func (d *document) slot(id string) *tenure {
	return find(d.Slots, func(t tenure) bool { return t.ID == id })
}

func find[T any](items []T, match func(T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return &items[i]
	}
	return nil
}

// limit is the lowest that any member states, or 1.
func (d *document) limit() int {
	limit := 0
	for _, m := range d.Members {
		limit = lowestStated(limit, m.Limit)
	}
	return cmp.Or(limit, 1)
}

// lowestStated is min, where zero means "no opinion".
func lowestStated[T int | float64](a, b T) T {
	return min(cmp.Or(a, b), cmp.Or(b, a))
}

func (d *document) free() int { return max(d.limit()-len(d.Slots), 0) }

// heldKeys is the set of keys that have a slot, orphans included.
func (d *document) heldKeys() map[string]bool {
	keys := make(map[string]bool, len(d.Slots))
	for _, t := range d.Slots {
		if t.Key != "" {
			keys[t.Key] = true
		}
	}
	return keys
}

// load counts a member's slots, and reports whether one must run alone.
func (d *document) load(id string) (slots int, alone bool) {
	for _, t := range d.Slots {
		if t.Member == id {
			slots++
			alone = alone || t.Alone
		}
	}
	return slots, alone
}

// vacate frees the matching slots, or orphans those that are pinned.
func (d *document) vacate(match func(tenure) bool) {
	for i, t := range d.Slots {
		if match(t) {
			d.Slots[i].Member = ""
		}
	}
	d.Slots = slices.DeleteFunc(d.Slots, func(t tenure) bool { return t.orphaned() && t.Pin == "" })
}

// drop removes a member and vacates its slots.
func (d *document) drop(id string) {
	d.Members = slices.DeleteFunc(d.Members, func(m member) bool { return m.ID == id })
	d.vacate(func(t tenure) bool { return t.Member == id })
}

// serve sends a group to the back of the turns.
func (d *document) serve(group string) {
	d.Served = append(slices.DeleteFunc(d.Served, func(g string) bool { return g == group }), group)
	d.Served = d.Served[max(len(d.Served)-maxServed, 0):]
}
