package fleet

import (
	"cmp"
	"context"
	"time"

	"cloud.google.com/go/bigtable"
)

// A View is a pool at one moment.
type View struct {
	Limit   int // in force; zero if the pool has never been joined
	Members []MemberView
	Slots   []SlotView
}

// MemberView is a member as it last described itself.
type MemberView struct {
	Name  string
	Limit int
	Info  string
	Share float64
	Lease time.Duration
	Seen  time.Time // its last write, by its own clock; for display only
}

// SlotView is a taken slot.
type SlotView struct {
	Key      string
	Group    string
	Member   string // the holder's name; empty for an orphan
	Pin      string
	Orphaned bool
	Since    time.Time // when it was taken, by the holder's clock; for display only
}

// View returns the pool as this member last saw it, less members that it knows
// to have expired. It does no I/O; an idle member looks four times a lease.
func (p *Pool) View() View {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state.withoutExpired(p.state.confirmed).view()
}

// Inspect reads a pool without joining it. One read cannot tell who has
// expired, so dead members are listed until a live one removes them.
func Inspect(ctx context.Context, table *bigtable.Table, pool string) (View, error) {
	doc, err := store{table, cmp.Or(pool, defaultPool)}.read(ctx, &document{})
	if err != nil {
		return View{}, err
	}
	return doc.view(), nil
}

func (d *document) view() View {
	if d.revision == "" {
		return View{}
	}
	v := View{Limit: d.limit()}
	names := map[string]string{}
	for _, m := range d.Members {
		names[m.ID] = m.Name
		v.Members = append(v.Members, MemberView{m.Name, m.Limit, m.Info, m.Share, m.Lease, time.UnixMicro(m.Seen)})
	}
	for _, t := range d.Slots {
		v.Slots = append(v.Slots, SlotView{t.Key, t.Group, names[t.Member], t.Pin, t.orphaned(), time.UnixMicro(t.Taken)})
	}
	return v
}
