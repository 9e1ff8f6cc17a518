package fleet_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

// slotEvent is a holder getting a slot, or ceasing to count on it.
type slotEvent struct {
	key      string
	acquired bool
}

// slotModel is the specification: at most limit holders, with different keys.
func slotModel(limit int) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return []string(nil) },
		Step: func(state, input, _ any) (bool, any) {
			held, event := state.([]string), input.(slotEvent)
			i, found := slices.BinarySearch(held, event.key)
			if event.acquired {
				return !found && len(held) < limit, slices.Insert(slices.Clone(held), i, event.key)
			}
			return found, slices.DeleteFunc(slices.Clone(held), func(key string) bool { return key == event.key })
		},
		Equal: func(a, b any) bool { return slices.Equal(a.([]string), b.([]string)) },
	}
}

func TestHistoryIsLinearizableUnderFaults(t *testing.T) {
	const limit, members, claimants, jobs, outages = 3, 4, 3, 150, 6
	const lease = 400 * time.Millisecond
	e := testEmulator(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()

	var late, workers sync.WaitGroup
	var mu sync.Mutex
	var history []porcupine.Operation
	var finished, lost, cuts atomic.Int64
	start := time.Now()
	record := func(event slotEvent, from, to time.Time) {
		mu.Lock()
		defer mu.Unlock()
		history = append(history, porcupine.Operation{Input: event, Call: int64(from.Sub(start)), Return: int64(to.Sub(start))})
	}
	t.Cleanup(late.Wait)

	for m := range uint64(members) {
		n := e.join(t, fleet.Options{Limit: limit, Lease: lease})
		faults := rand.New(rand.NewPCG(m, 0))
		n.inject(func(send func() error) error {
			switch delay := time.Duration(faults.IntN(40)) * time.Millisecond; faults.IntN(20) {
			case 0: // the request is lost
			case 1: // the reply is lost
				_ = send()
			case 2: // the request arrives after its sender gave up
				late.Go(func() { time.Sleep(delay); _ = send() })
			default:
				return send()
			}
			return errDown
		})
		for c := range uint64(claimants) {
			random := rand.New(rand.NewPCG(m, c+1))
			workers.Go(func() {
				for finished.Load() < jobs && ctx.Err() == nil {
					key, asked := strconv.Itoa(random.IntN(6)), time.Now()
					slot, err := n.Acquire(ctx, fleet.Claim{Key: key, Group: key, Alone: random.IntN(20) == 0})
					if err != nil {
						return
					}
					got := time.Now()
					if finished.Add(1)%(jobs/outages) == 1 && cuts.Add(1) <= outages {
						for ; slot.Context().Err() == nil; time.Sleep(time.Millisecond) {
							n.down.Store(true) // again, in case an earlier outage has just ended
						}
						time.AfterFunc(lease/2, func() { n.down.Store(false) })
						lost.Add(1)
					}
					time.Sleep(time.Duration(random.IntN(15)) * time.Millisecond)
					// The holder counted on the slot until now, or its deadline.
					end := slices.MinFunc([]time.Time{time.Now(), slot.Deadline()}, time.Time.Compare)
					slot.Release()
					if end.After(got) {
						record(slotEvent{key, true}, asked, got)
						record(slotEvent{key, false}, end, end)
					}
				}
			})
		}
	}
	workers.Wait()

	if finished.Load() < jobs || lost.Load() != outages {
		t.Errorf("only %d jobs and %d outages", finished.Load(), lost.Load())
	}
	if !porcupine.CheckOperations(slotModel(limit), history) {
		t.Errorf("no pool of %d slots explains this history: %v", limit, history)
	}
	if porcupine.CheckOperations(slotModel(limit-1), history) {
		t.Errorf("never were all %d slots in use", limit)
	}
}
