package fleet_test

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"

	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

func TestLowestLimitApplies(t *testing.T) {
	e := testEmulator(t)
	a := e.join(t, fleet.Options{})
	if limit := a.View().Limit; limit != 1 {
		t.Errorf("limit with no opinion is %d", limit)
	}
	e.join(t, fleet.Options{Limit: 5})
	b := e.join(t, fleet.Options{Limit: 2})
	first, second := a.take(t, fleet.Claim{}), b.take(t, fleet.Claim{})
	third := e.bid(t, b, fleet.Claim{Key: "third"})

	b.SetLimit(1)
	second.Release()
	stillWaiting(t, third)
	check(t, first.Context().Err())
	b.SetLimit(0)
	receive(t, third)
}

func TestHeldKeyBlocksNoOneElse(t *testing.T) {
	e := testEmulator(t)
	a, b := e.join(t, fleet.Options{Limit: 2}), e.join(t, fleet.Options{})
	held := a.take(t, fleet.Claim{Key: "k"})
	same := b.claim(t, fleet.Claim{Key: "k", Priority: 9})
	stillWaiting(t, same)
	b.take(t, fleet.Claim{Key: "other"})
	held.Release()
	held.Release()
	receive(t, same)
}

func TestCancelledClaimLeavesNothingBehind(t *testing.T) {
	e := testEmulator(t)
	a := e.join(t, fleet.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	a.inject(func(send func() error) error { cancel(); return send() }) // as its grant is on the way
	if slot, err := a.Acquire(ctx, fleet.Claim{}); err == nil {
		slot.Release()
	} else if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	a.take(t, fleet.Claim{})
}

func TestSilentMemberLosesItsSlotAndRejoins(t *testing.T) {
	e := testEmulator(t)
	a, b := e.join(t, fleet.Options{Lease: shortLease}), e.join(t, fleet.Options{})
	slot := a.take(t, fleet.Claim{})
	ctx, first := slot.Context(), slot.Deadline()
	eventually(t, "a renewal", func() bool { return slot.Deadline().After(first) || ctx.Err() != nil })

	a.down.Store(true)
	next := b.take(t, fleet.Claim{})
	if !slot.Deadline().Before(time.Now()) || !errors.Is(context.Cause(ctx), fleet.ErrLost) {
		t.Errorf("the old slot lasts until %v, with cause %v", slot.Deadline(), context.Cause(ctx))
	}
	if err := slot.Pin(t.Context(), "job"); !errors.Is(err, fleet.ErrLost) {
		t.Errorf("Pin on a lost slot: %v", err)
	}

	again := a.claim(t, fleet.Claim{})
	a.down.Store(false)
	next.Release()
	receive(t, again)
	if !slot.Deadline().Before(time.Now()) {
		t.Error("rejoining revived the old slot")
	}
}

func TestContextEndsWhileAWriteHangs(t *testing.T) {
	a := testEmulator(t).join(t, fleet.Options{Lease: shortLease})
	ctx := a.take(t, fleet.Claim{}).Context()
	a.inject(func(send func() error) error { <-t.Context().Done(); return send() })
	receive(t, ctx.Done())
}

func TestOrphanCountsUntilAdopted(t *testing.T) {
	e := testEmulator(t)
	a, b := e.join(t, fleet.Options{Lease: shortLease}), e.join(t, fleet.Options{Member: "b"})
	check(t, a.take(t, fleet.Claim{Key: "k"}).Pin(t.Context(), "job-1"))
	a.down.Store(true)
	other := b.claim(t, fleet.Claim{Priority: 9})
	eventually(t, "an orphan", func() bool { v := b.View(); return len(v.Slots) == 1 && v.Slots[0].Orphaned })
	stillWaiting(t, other)

	adopted := b.take(t, fleet.Claim{Key: "k"})
	if v := b.View(); adopted.Pinned() != "job-1" || len(v.Members) != 1 || v.Slots[0].Member != "b" {
		t.Errorf("pin %q in %+v", adopted.Pinned(), v)
	}
	check(t, adopted.Pin(t.Context(), ""))
	adopted.Release()
	receive(t, other)
}

func TestReapFreesOnlyTheOrphanItWasAskedAbout(t *testing.T) {
	e := testEmulator(t)
	asked, answer := make(chan string, 1), make(chan struct{})
	var calls atomic.Int64
	var ended atomic.Bool
	e.join(t, fleet.Options{Lease: shortLease, Reap: func(_ context.Context, pin string) (bool, error) {
		if calls.Add(1) == 1 {
			asked <- pin
			<-answer
		} else if !ended.Load() {
			return true, errDown
		}
		return true, nil
	}})
	a := e.join(t, fleet.Options{})
	slot := a.take(t, fleet.Claim{Key: "k"})
	check(t, slot.Pin(t.Context(), "job-1"))
	slot.Release()
	if pin := receive(t, asked); pin != "job-1" {
		t.Errorf("asked about %q", pin)
	}

	slot = a.take(t, fleet.Claim{Key: "k"})
	check(t, slot.Pin(t.Context(), "job-2"))
	slot.Release()
	close(answer)
	other := a.claim(t, fleet.Claim{})
	eventually(t, "more questions", func() bool { return calls.Load() > 2 })
	stillWaiting(t, other)
	ended.Store(true)
	receive(t, other)
}

func TestLeave(t *testing.T) {
	e := testEmulator(t)
	a := e.join(t, fleet.Options{Limit: 2})
	plain := a.take(t, fleet.Claim{})
	check(t, a.take(t, fleet.Claim{Key: "k"}).Pin(t.Context(), "job"))
	check(t, a.Leave(t.Context()))
	if _, err := a.Acquire(t.Context(), fleet.Claim{}); !errors.Is(err, fleet.ErrLeft) || plain.Context().Err() == nil {
		t.Errorf("after Leave, Acquire gives %v and the slot %v", err, plain.Context().Err())
	}
	table := e.open("state")
	if v := must(fleet.Inspect(t.Context(), table, "")); len(v.Members) != 0 || len(v.Slots) != 1 || !v.Slots[0].Orphaned {
		t.Errorf("want one orphan only, got %+v", v)
	}
	check(t, fleet.Reset(t.Context(), table))
	if v := must(fleet.Inspect(t.Context(), table, "")); v.Limit != 0 || v.Slots != nil {
		t.Errorf("after Reset: %+v", v)
	}
}

func TestInfoReachesTheDocument(t *testing.T) {
	e := testEmulator(t)
	e.join(t, fleet.Options{Info: "old"}).SetInfo("new")
	table := e.open("state")
	eventually(t, "the info", func() bool { return must(fleet.Inspect(t.Context(), table, "")).Members[0].Info == "new" })
}

func TestBudgetIsDividedAndLapses(t *testing.T) {
	e := testEmulator(t)
	a, b := e.join(t, fleet.Options{}), e.join(t, fleet.Options{Lease: shortLease})
	if _, limited := a.Share(); limited {
		t.Error("limited with no total")
	}
	await := func(n *node, want float64) {
		t.Helper()
		eventually(t, "a share", func() bool { share, limited := n.Share(); return limited && share == want })
	}
	a.Want(math.Inf(1), 1000)
	await(a, 1000)
	b.Want(200, 0)
	await(b, 200)
	await(a, 800)
	b.Want(5000, 600)
	await(b, 300)
	await(a, 300)
	b.down.Store(true)
	await(a, 1000)
	await(b, 0)
}

func TestUncontendedAcquireIsOneReadAndOneWrite(t *testing.T) {
	e := testEmulator(t)
	a := e.join(t, fleet.Options{})
	e.join(t, fleet.Options{})
	a.take(t, fleet.Claim{}).Release() // learns of the other member
	eventually(t, "the release", func() bool { return len(a.View().Slots) == 0 })
	reads, writes := a.reads.Load(), a.writes.Load()
	a.take(t, fleet.Claim{})
	if reads, writes = a.reads.Load()-reads, a.writes.Load()-writes; reads != 1 || writes != 1 {
		t.Errorf("%d reads and %d writes", reads, writes)
	}
}

func TestCrowdOfWaitersMakesFewWrites(t *testing.T) {
	const crowd = 10_000
	a := testEmulator(t).join(t, fleet.Options{})
	held := a.take(t, fleet.Claim{})
	ctx, cancel := context.WithCancel(t.Context())
	var waiters sync.WaitGroup
	for i := range crowd {
		waiters.Go(func() {
			if _, err := a.Acquire(ctx, fleet.Claim{Key: strconv.Itoa(i), Group: "burst"}); !errors.Is(err, context.Canceled) {
				t.Errorf("a claim in the crowd got %v", err)
			}
		})
	}
	urgent := a.claim(t, fleet.Claim{Key: "urgent", Priority: 1})
	stillWaiting(t, urgent)
	if writes := a.writes.Load(); writes > crowd/100 {
		t.Errorf("%d writes for %d waiters", writes, crowd)
	}
	cancel()
	waiters.Wait()
	held.Release()
	receive(t, urgent)
}

func TestOldCellVersionsCannotWin(t *testing.T) {
	e := testEmulator(t)
	table := e.open("state")
	cells := func() []bigtable.ReadItem { return must(table.ReadRow(t.Context(), "pool#default"))[fleet.Family] }
	a, b := e.join(t, fleet.Options{}), e.join(t, fleet.Options{})

	// B takes the slot just before A's write, whose base returns as an old version.
	var raced atomic.Bool
	a.inject(func(send func() error) error {
		if len(a.View().Members) == 2 && !raced.Swap(true) {
			old := bigtable.NewMutation()
			for _, cell := range cells() {
				old.Set(fleet.Family, strings.TrimPrefix(cell.Column, fleet.Family+":"), 1000, cell.Value)
			}
			must(b.Acquire(t.Context(), fleet.Claim{}))
			must(0, table.Apply(t.Context(), "pool#default", old))
		}
		return send()
	})
	granted := a.claim(t, fleet.Claim{})
	eventually(t, "B's slot", func() bool { return len(b.View().Slots) == 1 })
	stillWaiting(t, granted)
}

func TestClearErrors(t *testing.T) {
	e := testEmulator(t)
	table := e.open("state")
	for pool, document := range map[string]string{"newer": `{"format":2,"slots":7}`, "torn": `{"form`} {
		set := bigtable.NewMutation()
		set.Set(fleet.Family, "revision", 0, []byte("x"))
		set.Set(fleet.Family, "document", 0, []byte(document))
		check(t, table.Apply(t.Context(), "pool#"+pool, set))
	}
	join := func(table *bigtable.Table, opts fleet.Options) error {
		_, err := fleet.Join(t.Context(), table, opts)
		return err
	}
	acquire := func(c fleet.Claim) error {
		_, err := e.join(t, fleet.Options{}).Acquire(t.Context(), c)
		return err
	}
	for want, err := range map[string]error{
		"not found":  join(e.open("missing"), fleet.Options{}),
		"format 2":   join(table, fleet.Options{Pool: "newer"}),
		`"torn"`:     join(table, fleet.Options{Pool: "torn"}),
		"Limit":      join(table, fleet.Options{Limit: -1}),
		"Lease":      join(table, fleet.Options{Lease: 30}),
		"UTF-8":      acquire(fleet.Claim{Key: "\xff"}),
		"bytes long": acquire(fleet.Claim{Group: strings.Repeat("g", 1<<20)}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
