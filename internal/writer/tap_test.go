package writer

import (
	"context"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/pace"
	"github.com/jaguchi/jaguchi/internal/sim/simtable"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

const trip = 10 * time.Millisecond

func modelled(t *testing.T, config simtable.Config) (Table, simtable.Front) {
	front := simtable.Front{Table: "t", Model: simtable.New(config), Start: time.Now(), Discard: true}
	return serve(t, nil, front.ServerOption()), front
}

// repeated returns a job that writes one row of five short cells n times.
func repeated(table Table, tap *Tap, n int) Job {
	plan := textPlan(5)
	row := textRow(plan, "user-0123456789", []byte("12345678"))
	return Job{Table: table, Plan: plan, Tap: tap, Next: rowsOf(n, func(int) cells.Row { return row })}
}

// writeFor runs a job until the time is up.
func writeFor(t testing.TB, d time.Duration, job Job) {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	if err := Write(ctx, job); ctx.Err() == nil {
		t.Errorf("ended early: %v", err)
	}
}

func TestASmallJobOnAColdTapTakesAFewRoundTrips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, front := modelled(t, simtable.Config{Base: trip})
		testenv.Must(t, Write(t.Context(), repeated(table, NewTap(TapOptions{}), 1000)))
		if trips := float64(time.Since(front.Start)) / float64(trip); trips > 6 {
			t.Errorf("took %.1f round trips", trips)
		}
	})
}

// The real writer, with gRPC and resends, must meet the targets that pace's own
// tests meet with a stand-in.
func TestTapsShareAChangingTable(t *testing.T) {
	for _, queue := range []time.Duration{time.Second, trip} {
		synctest.Test(t, func(t *testing.T) {
			table, front := modelled(t, simtable.Config{Capacity: []float64{35e3, 14e3, 35e3}, Step: 7 * time.Second, QueueTime: queue, Base: trip, Noise: 0.15})
			var rows [2]atomic.Int64
			together(3, func(i int) {
				if i == 2 {
					for range 2000 {
						time.Sleep(trip)
						front.Model.Read(time.Since(front.Start))
					}
					return
				}
				tap := NewTap(TapOptions{Observe: func(s Sample) { rows[i].Add(int64(s.Rows)) }})
				together(1+2*i, func(int) { writeFor(t, 20*time.Second, repeated(table, tap, math.MaxInt)) })
			})
			report, share := front.Report(), float64(rows[0].Load())/float64(rows[0].Load()+rows[1].Load())
			t.Logf("a queue of %v: %+v, with a share of %.2f", queue, report.Counts, share)
			if report.Used < 0.9 || report.RefusedShare() > 0.005 || report.ReadP99 > 100*time.Millisecond || math.Abs(share-0.5) > 0.2 {
				t.Error("a target was missed")
			}
		})
	}
}

func TestManyTinyJobsNeitherCrawlNorFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, front := modelled(t, simtable.Config{Capacity: []float64{14e3}, QueueTime: 100 * time.Millisecond, Base: trip})
		tap := NewTap(TapOptions{})
		together(50, func(int) {
			for range 40 {
				if err := Write(t.Context(), repeated(table, tap, 100)); err != nil {
					t.Error(err)
				}
			}
		})
		if report := front.Report(); report.Used < 0.9 || report.Refused > 0 || report.Accepted != 200_000 {
			t.Errorf("%+v", report.Counts)
		}
	})
}

func TestCeilingDemandAndStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, _ := modelled(t, simtable.Config{Capacity: []float64{20e3}, Base: trip})
		var share atomic.Int64
		tap := NewTap(TapOptions{Ceiling: func() (float64, bool) { return float64(share.Load()), true }})
		check := func(limit pace.Limit, rate, demand float64) {
			t.Helper()
			s, d := tap.Status(), tap.Demand()
			if s.Limit != limit || math.Abs(s.Rate-rate) > 0.05*rate || d != demand && !(math.Abs(d/demand-1) < 0.1) {
				t.Errorf("%+v with demand %.0f, want %s, rate %.0f and demand %.0f", s, d, limit, rate, demand)
			}
		}
		check(pace.LimitIdle, 0, 0)
		go writeFor(t, 17*time.Second, repeated(table, tap, math.MaxInt))
		for _, step := range []struct {
			share        int64
			limit        pace.Limit
			rate, demand float64
		}{
			{0, pace.LimitCeiling, 0, math.Inf(1)},
			{5000, pace.LimitCeiling, 5000, math.Inf(1)},
			{1e6, pace.LimitLatency, 20e3, 24e3},
			{200, pace.LimitCeiling, 200, math.Inf(1)},
			{200, pace.LimitIdle, 0, 0},
		} {
			share.Store(step.share)
			time.Sleep(4 * time.Second)
			check(step.limit, step.rate, step.demand)
		}
	})
}

func TestHintsAndProbesReachTheController(t *testing.T) {
	for _, limit := range []pace.Limit{pace.LimitServer, pace.LimitReads} {
		synctest.Test(t, func(t *testing.T) {
			tap := NewTap(TapOptions{MaxReadLatency: trip})
			table := serve(t, func(r *request, out stream) error {
				time.Sleep(trip)
				reply := allResults(r, codes.OK)
				if limit == pace.LimitServer {
					reply.RateLimitInfo = &pb.RateLimitInfo{Factor: 0.5, Period: durationpb.New(time.Second)}
				} else {
					tap.ObserveRead(time.Second)
				}
				return out.Send(reply)
			})
			time.AfterFunc(4*time.Second, func() {
				if s := tap.Status(); s.Limit != limit || s.Rate > 3000 {
					t.Errorf("%+v, want a low rate and %s", s, limit)
				}
			})
			writeFor(t, 5*time.Second, repeated(table, tap, math.MaxInt))
		})
	}
}
