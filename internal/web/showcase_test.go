package web_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/sim/simtable"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

// TestShowcase makes docs/images/dashboard.png, as showcase-1280-light.png: a
// real worker, and a modelled table that loses capacity and regains it.
func TestShowcase(t *testing.T) {
	if *screenshots == "" {
		t.Skip("runs for two minutes, and only with -screenshots")
	}
	const step, steps = 25 * time.Second, 5
	table := simtable.Front{Table: "users", Start: time.Now(), Discard: true, Model: simtable.New(simtable.Config{
		Capacity: []float64{30_000, 30_000, 14_000, 30_000}, Step: step, QueueTime: time.Second, Base: 6 * time.Millisecond, Noise: 0.1,
	})}
	s := newSite(t, table.ServerOption())
	s.startWorker()
	b := openDashboard(t, s)
	_, err := s.operator.Wait(t.Context(), []*ledger.Job{
		s.load("profiles/2027-01-03.csv", users(48_210)),
		s.load("segments/news/2027-01-04.csv", users(91_377)),
		s.load("profiles/2027-01-04.csv", append(users(5_120), ",42\n"...)),
	})
	testenv.Must(t, err)
	for _, list := range []struct {
		name string
		rows int
	}{{"sports", 1_284_116}, {"drama", 2_410_552}, {"anime", 1_730_904}, {"music", 612_040}} {
		s.load(fmt.Sprintf("segments/%s/2027-01-04.csv", list.name), users(list.rows))
	}
	time.Sleep(time.Until(table.Start.Add(steps * step))) // to fill the charts
	b.see("#pools", "3 of 3 slots in use")
	b.picture("showcase")
}
