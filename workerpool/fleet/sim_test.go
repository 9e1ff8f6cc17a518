package fleet

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const simLease = 30 * time.Second

// sim runs members' states against one document, with no I/O and no waiting.
type sim struct {
	elapsed       time.Duration
	doc           *document
	members       []*simMember
	reads, writes int
}

type simMember struct {
	*state
	sim   *sim
	epoch time.Time // each member's clock is minutes from the others'
}

func newSim(members, limit int) *sim {
	s := &sim{doc: &document{}}
	for i := range members {
		m := &simMember{
			state: newState("m"+strconv.Itoa(i), Options{Lease: simLease, Limit: limit}),
			sim:   s, epoch: time.Unix(1e9, 0).Add(time.Duration(i*(i%2*2-1)) * 7 * time.Minute),
		}
		s.members = append(s.members, m)
	}
	s.settle()
	return s
}

func (m *simMember) now() time.Time { return m.epoch.Add(m.sim.elapsed) }

func (m *simMember) claim(c Claim) *waiter {
	w := newWaiter(c)
	m.queue.add(w)
	return w
}

// read takes in the stored document and plans a write.
func (m *simMember) read() {
	m.sim.reads++
	if w := m.observe(m.sim.doc, m.now(), m.now()); w != nil {
		m.handOut(w, m.now(), nil)
	}
	if m.pending == nil {
		m.pending = m.plan(m.now())
	}
}

// store applies a write if its base stands, and tells nobody.
func (s *sim) store(w *write) {
	if w != nil && w.base == s.doc.revision {
		s.doc = w.doc
		s.writes++
	}
}

// sync has a member read and write until it has nothing more to say.
func (m *simMember) sync() {
	for m.read(); m.pending != nil; m.read() {
		m.sim.store(m.pending)
	}
}

// settle syncs the given members, or all, until none writes.
func (s *sim) settle(members ...*simMember) {
	if members == nil {
		members = s.members
	}
	for before := -1; before != s.writes; {
		before = s.writes
		for _, m := range members {
			m.sync()
		}
	}
}

// run lets time pass, with each member looking only when the real loop would.
func (s *sim) run(d time.Duration) {
	for end := s.elapsed + d; s.elapsed < end; s.elapsed += 10 * time.Millisecond {
		for _, m := range s.members {
			if m.plan(m.now()) != nil || !m.now().Before(m.readDue()) {
				m.sync()
			}
		}
	}
}

// finish releases the slot with this key.
func (s *sim) finish(key string) {
	for _, m := range s.members {
		for id, slot := range m.slots {
			if m.doc.slot(id).Key == key {
				slot.release(m.now())
			}
		}
	}
}

func (s *sim) expect(t *testing.T, keys ...string) {
	t.Helper()
	var held []string
	for _, slot := range s.doc.Slots {
		held = append(held, slot.Key)
	}
	if slices.Sort(held); !slices.Equal(held, keys) {
		t.Fatalf("slots are held for %v, want %v", held, keys)
	}
}

func at(second int) time.Time { return time.Unix(int64(second), 0) }

// Whatever the order of reads, writes, lost replies and pauses, what the members
// believe they hold fits in the pool; and once faults stop, every claim is served.
func TestBeliefsFitThePool(t *testing.T) {
	const limit, total = 2, 1000
	rapid.Check(t, func(t *rapid.T) {
		s := newSim(3, limit)
		member := func(t *rapid.T) *simMember { return s.members[rapid.IntRange(0, 2).Draw(t, "member")] }
		var sent []*write
		t.Repeat(map[string]func(*rapid.T){
			"claim": func(t *rapid.T) {
				member(t).claim(Claim{
					Key: rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "key"), Group: rapid.SampledFrom([]string{"g", "h"}).Draw(t, "group"),
					Priority: rapid.IntRange(0, 1).Draw(t, "priority"), Alone: rapid.Bool().Draw(t, "alone"), Since: at(0),
				})
			},
			"release": func(t *rapid.T) { s.finish(rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "key")) },
			"want": func(t *rapid.T) {
				m := member(t)
				m.want, m.total = float64(rapid.IntRange(0, 15).Draw(t, "want")*100), total
			},
			"sync": func(t *rapid.T) { member(t).sync() },
			"read": func(t *rapid.T) { m := member(t); m.read(); sent = append(sent, m.pending) },
			"deliver": func(t *rapid.T) {
				if len(sent) > 0 {
					s.store(sent[len(sent)-1-rapid.IntRange(0, len(sent)-1).Draw(t, "age")])
				}
			},
			"pause": func(t *rapid.T) { s.elapsed += time.Duration(rapid.IntRange(0, 31).Draw(t, "seconds")) * time.Second },
			"": func(t *rapid.T) {
				held, shares, keys := 0, 0.0, map[string]bool{}
				for _, m := range s.members {
					m.lapse(m.now())
					share, _ := m.shareAt(m.now())
					shares += share
					for id, slot := range m.slots {
						if slot.over() {
							continue
						}
						held++
						tenure := m.doc.slot(id)
						if s.doc.slot(id) == nil || keys[tenure.Key] || tenure.Alone && len(m.slots) > 1 {
							t.Fatalf("%s wrongly holds %+v in %+v", m.id, tenure, s.doc)
						}
						keys[tenure.Key] = tenure.Key != ""
					}
				}
				if held > limit || shares > total*(1+roundingError) {
					t.Fatalf("%d slots and %v of the budget are in use", held, shares)
				}
			},
		})
		for s.settle(); len(s.doc.Slots) > 0; s.settle() {
			for _, key := range []string{"", "a", "b"} {
				s.finish(key)
			}
		}
		wanted, shared := 0.0, 0.0
		for _, m := range s.members {
			wanted, shared = wanted+m.doc.member(m.id).Want, shared+m.share
			if !m.queue.empty() {
				t.Fatalf("%s has claims waiting beside free slots", m.id)
			}
		}
		if shared < min(wanted, total)*0.999 {
			t.Fatalf("%v is wanted but only %v shared out", wanted, shared)
		}
	})
}

// The queue's tiers and the few published bids give the same order as sorting
// every claim in the fleet.
func TestOrderAcrossMembers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newSim(3, 1)
		s.members[0].claim(Claim{Key: "first", Group: "first"})
		s.settle()
		var claims []Claim
		for i, age := range rapid.SliceOfNDistinct(rapid.IntRange(0, 999), 1, 60, rapid.ID).Draw(t, "ages") {
			c := Claim{Key: strconv.Itoa(i), Since: at(age), Group: strconv.Itoa(rapid.IntRange(0, 12).Draw(t, "group")), Priority: rapid.IntRange(0, 1).Draw(t, "priority")}
			claims = append(claims, c)
			s.members[rapid.IntRange(0, 2).Draw(t, "member")].claim(c)
		}
		s.settle()
		served := map[string]int{}
		for turn := 1; len(claims) > 0; turn++ {
			s.finish(s.doc.Slots[0].Key)
			s.settle()
			want := slices.MinFunc(claims, func(a, b Claim) int {
				rank := func(c Claim) []int { return []int{-c.Priority, served[c.Group], int(c.Since.Unix())} }
				return slices.Compare(rank(a), rank(b))
			})
			if got := s.doc.Slots[0].Key; got != want.Key {
				t.Fatalf("turn %d went to %s, want %+v", turn, got, want)
			}
			served[want.Group] = turn
			claims = slices.DeleteFunc(claims, func(c Claim) bool { return c == want })
		}
	})
}

func TestReleaseHandsOverInOneWrite(t *testing.T) {
	s := newSim(2, 1)
	s.members[0].claim(Claim{Key: "a", Since: at(1)})
	s.members[0].claim(Claim{Key: "b", Since: at(2)})
	s.settle()
	before := s.writes
	s.finish("a")
	s.settle()
	s.expect(t, "b")
	if s.writes != before+1 {
		t.Errorf("%d writes", s.writes-before)
	}
}

func TestDeadMembersBidsCostOneWait(t *testing.T) {
	s := newSim(2, 1)
	live, dead := s.members[0], s.members[1]
	for i, key := range []string{"a", "b", "c"} {
		live.claim(Claim{Key: key, Since: at(10 + i)})
	}
	s.settle()
	dead.claim(Claim{Key: "x", Since: at(1)})
	dead.claim(Claim{Key: "y", Since: at(2)})
	s.settle()
	s.members = s.members[:1]

	s.finish("a")
	s.run(courtesy / 2)
	s.expect(t)
	s.run(courtesy/2 + frontPoll)
	s.expect(t, "b")
	s.finish("b")
	s.settle()
	s.expect(t, "c")

	s.settle(dead) // it was only frozen
	s.finish("c")
	s.settle(live, dead)
	s.expect(t, "x")
}

func TestAloneNeitherStarvesNorIdlesOthers(t *testing.T) {
	s := newSim(2, 2)
	a, b := s.members[0], s.members[1]
	a.claim(Claim{Key: "a1", Since: at(1)})
	a.claim(Claim{Key: "a2", Since: at(2)})
	s.settle()
	a.claim(Claim{Key: "alone", Since: at(3), Alone: true})
	a.claim(Claim{Key: "a3", Since: at(4)})
	b.claim(Claim{Key: "b1", Since: at(5)})
	for _, step := range [][]string{{"a1", "a2", "b1"}, {"a2", "alone", "b1"}, {"b1", "alone"}, {"alone", "a3"}} {
		s.finish(step[0])
		s.settle()
		s.expect(t, step[1:]...)
	}
}

func TestSlotEndsWellBeforeOthersMoveIn(t *testing.T) {
	s := newSim(2, 1)
	holder := s.members[1]
	held := holder.claim(Claim{Key: "old"})
	s.settle()
	slot := <-held.granted
	s.members = s.members[:1]
	s.members[0].claim(Claim{Key: "new"})
	s.run(simLease - holder.margin())
	if holder.lapse(holder.now()); !slot.over() {
		t.Error("the slot outlasts its deadline")
	}
	s.run(holder.margin())
	s.expect(t, "old")
	s.run(queuePoll)
	s.expect(t, "new")
}

func TestTrafficDoesNotGrowWithTheBacklog(t *testing.T) {
	measure := func(backlog int) (calls, size int) {
		s := newSim(2, 1)
		for i := range backlog {
			s.members[i%2].claim(Claim{Key: fmt.Sprintf("%05d", i), Group: fmt.Sprintf("%05d", i/10), Since: at(1e6 + i)})
		}
		s.settle()
		s.reads, s.writes = 0, 0
		for range 3 {
			s.run(time.Second)
			s.finish(s.doc.Slots[0].Key)
		}
		encoded, err := json.Marshal(s.doc)
		if err != nil {
			t.Fatal(err)
		}
		return s.reads + s.writes, len(encoded)
	}
	calls, size := measure(200)
	if moreCalls, moreSize := measure(20000); moreCalls > calls || moreSize > size {
		t.Errorf("%d calls and %d bytes grew to %d and %d", calls, size, moreCalls, moreSize)
	}
}

func TestIdleMembersOnlyRenew(t *testing.T) {
	s := newSim(2, 1)
	s.reads, s.writes = 0, 0
	s.run(simLease + time.Second)
	if s.writes != 2*4 || s.reads > 2*s.writes {
		t.Errorf("%d reads and %d writes in a lease", s.reads, s.writes)
	}
}

func TestBudgetIsMaxMinFairAndIgnoresNoise(t *testing.T) {
	s := newSim(3, 1)
	for i, want := range []float64{100, 700, 5000} {
		s.members[i].want, s.members[i].total = want, 1000
	}
	s.run(300 * time.Millisecond)
	for i, want := range []float64{100, 450, 450} {
		if share, _ := s.members[i].shareAt(s.members[i].now()); share != want {
			t.Errorf("member %d has %v, want %v", i, share, want)
		}
	}
	before := s.writes
	for _, want := range []float64{103, 98, 101} {
		s.members[0].want = want
		s.run(time.Second)
	}
	if s.writes != before {
		t.Errorf("small changes made %d writes", s.writes-before)
	}
}

func TestMemoryOfTurnsIsBounded(t *testing.T) {
	var d document
	for i := range 3 * maxServed {
		d.serve(strconv.Itoa(i))
	}
	if len(d.Served) != maxServed || d.Served[0] != strconv.Itoa(2*maxServed) {
		t.Errorf("remembers %v", d.Served)
	}
}
