package worker

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/spool"
	"github.com/jaguchi/jaguchi/internal/stage"
	"github.com/jaguchi/jaguchi/internal/writer"
)

const (
	// A checkpoint is saved each second, and sooner once this share of the
	// partitions is written, if that is worth a ledger write.
	checkpointPartitions = spool.Partitions / 32
	checkpointMinRows    = 5000
	// probeKeyEvery is how many rows pass before probe reads move to a newer key.
	probeKeyEvery = 1024
)

// write sends the staged rows to the table, from the checkpoint if it still holds.
func (a *attempt) write(ctx context.Context, staged *stage.Staged) error {
	ctx, span := startSpan(ctx, "write")
	defer span.End()
	conn, err := a.Clients.BigtableConn()
	if err != nil {
		return err
	}
	rows, plan, to := staged.Rows, staged.Plan, a.pipeline.To
	destination := xxh3.HashString(fmt.Sprintf("%q %q %v %v %q %d", to.Instance, to.Table, plan.Columns, plan.Retired, plan.Nulls, plan.Micros))
	checkpointAt := func(partitions int) ledger.Checkpoint {
		return ledger.Checkpoint{Partitions: partitions, Digest: destination + rows.Digest(partitions)}
	}

	first := a.job.Checkpoint.Partitions
	if first > spool.Partitions || a.job.Checkpoint != checkpointAt(first) {
		first = 0
	}
	skipped, started := rows.Count(first), time.Now()
	a.progress.change(func(p *ledger.Progress) {
		p.Phase, p.ToWrite, p.Written, p.Checkpoint = ledger.Writing, rows.Count(spool.Partitions), skipped, checkpointAt(first)
	})

	var probeKey atomic.Pointer[[]byte]
	defer a.probeReads(ctx, &probeKey, a.pool.tap.ObserveRead)()
	reader, read := rows.Reader(first), 0
	complete, saved := first, first
	return writer.Write(ctx, writer.Job{
		Table:    writer.Table{Conn: conn, Project: a.Config.Project, Instance: to.Instance, Name: to.Table, AppProfile: to.AppProfile},
		Plan:     plan,
		Tap:      a.pool.tap,
		Deadline: a.slot.Deadline,
		Next: func() (cells.Row, error) {
			row, err := reader.Next()
			if err == nil && read%probeKeyEvery == 0 {
				probeKey.Store(new(bytes.Clone(row.Key())))
			}
			read++
			return row, err
		},
		Acked: func(acked int64) {
			written := skipped + acked
			for complete < spool.Partitions && rows.Count(complete+1) <= written {
				complete++
			}
			a.progress.change(func(p *ledger.Progress) {
				p.Written, p.Checkpoint = written, checkpointAt(complete)
				p.RowsPerSecond = float64(acked) / max(time.Since(started), time.Millisecond).Seconds()
			})
			if complete-saved >= checkpointPartitions && written-rows.Count(saved) >= checkpointMinRows {
				saved = complete
				a.progress.saveSoon()
			}
		},
	})
}
