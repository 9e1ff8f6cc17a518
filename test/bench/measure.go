package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// load is some uploads of one file, in rounds. Each round waits for the last.
type load struct {
	program        program
	pipeline       string
	file           file
	rounds, atOnce int
}

// single is one upload for Jaguchi.
func single(pipeline string, f file) load { return load{jaguchi, pipeline, f, 1, 1} }

func (job load) times(rounds int) load { job.rounds = rounds; return job }
func (job load) together(n int) load   { job.atOnce = n; return job }

// cost is what a load took, from its first message to its last job's end.
type cost struct {
	rows      int // as the sink counted them
	cpu, wall time.Duration
	peak      int64 // resident bytes, since the process began
}

func (c cost) perCPUSecond() float64 { return float64(c.rows) / c.cpu.Seconds() }
func (c cost) perSecond() float64    { return float64(c.rows) / c.wall.Seconds() }

// measure runs a load on a new loader in a new world, once in a run.
func (s *suite) measure(ctx context.Context, job load) (cost, error) {
	c, known := s.costs[job]
	if known {
		return c, nil
	}
	err := s.inWorld(ctx, []file{job.file}, func(w *world) error {
		return w.withLoader(ctx, job.program, func(l *loader) (err error) {
			c, err = l.run(ctx, job)
			return err
		})
	})
	if err == nil {
		s.costs[job] = c
	}
	return c, err
}

// run measures a load, and checks that the sink took each row that it should.
func (l *loader) run(ctx context.Context, job load) (c cost, err error) {
	before, err := cpuTime(l.pid)
	if err != nil {
		return c, err
	}
	start := time.Now()
	for range job.rounds {
		if err := l.publish(ctx, job.pipeline, job.file, job.atOnce); err != nil {
			return c, err
		}
		if err := l.await(ctx, logDone, job.atOnce); err != nil {
			return c, err
		}
	}
	c.wall = time.Since(start)
	after, cpuErr := cpuTime(l.pid)
	peak, peakErr := peakResident(l.pid)
	rows, rowsErr := l.newRows()
	if err := errors.Join(cpuErr, peakErr, rowsErr); err != nil {
		return c, err
	}
	c.cpu, c.peak, c.rows = after-before, peak, rows

	most := job.rounds * job.atOnce * job.file.rows
	least := most
	if job.file.churned { // how far it is above this is the measurement
		least = most / churnCycle * churnedPerCycle
	}
	if rows < least || rows > most {
		return c, fmt.Errorf("the sink took %d rows, not %d", rows, least)
	}
	return c, nil
}
