// Package ledger records jobs, series and operators' controls in the state table.
//
// Each record is a JSON document in one row, replaced only if its revision is
// still the one that was read:
//
//	job#ID          a Job
//	parts#RUN       the part files that a job's first attempt found
//	series#NAME     a Series
//	controls        the Controls
//
// The other rows are indexes; see index.go.
package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"cloud.google.com/go/bigtable"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

const (
	// Family is the ledger's column family.
	Family = "ledger"
	// formatVersion is the version of the documents and of the row keys.
	formatVersion = 1
	// callTimeout turns the client's endless retries into an error.
	callTimeout = 10 * time.Second

	revisionColumn = "revision"
	documentColumn = "document"
)

// ErrUnchanged, returned by a change function, ends an update with no write and no error.
var ErrUnchanged = errors.New("unchanged")

// Ledger is the state table. An update that returns an error may still have
// been applied, so changes should be safe to repeat.
type Ledger struct {
	table *bigtable.Table
	name  string
}

// Open returns the ledger that the settings name. It makes no call.
func Open(clients *cloud.Clients, state config.State) (*Ledger, error) {
	client, err := clients.Bigtable(state.Instance, state.AppProfile)
	if err != nil {
		return nil, err
	}
	return &Ledger{client.Open(state.Table), state.Table}, nil
}

// Table returns the state table, which also holds the fleet's slots.
func (l *Ledger) Table() *bigtable.Table { return l.table }

// Pool returns a pool's slots and members as stored.
func (l *Ledger) Pool(ctx context.Context, name string) (view fleet.View, err error) {
	err = l.call(ctx, func(ctx context.Context) (err error) {
		view, err = fleet.Inspect(ctx, l.table, name)
		return err
	})
	return view, err
}

// Families lists the column families of the state table.
func Families() []string { return []string{fleet.Family, Family} }

// Setup creates what is missing of the state table, and reports whether anything was.
func Setup(ctx context.Context, clients *cloud.Clients, state config.State) (created bool, err error) {
	admin, err := clients.BigtableAdmin(state.Instance)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	missing := map[string]bigtable.Family{}
	for _, name := range Families() {
		missing[name] = bigtable.Family{GCPolicy: bigtable.MaxVersionsPolicy(1)}
	}
	looking, stop := context.WithTimeout(ctx, callTimeout)
	defer stop()
	info, err := admin.TableInfo(looking, state.Table)
	switch {
	case status.Code(err) == codes.NotFound:
		err = admin.CreateTableFromConf(ctx, &bigtable.TableConf{TableID: state.Table, ColumnFamilies: missing})
	case err == nil:
		for _, family := range info.FamilyInfos {
			delete(missing, family.Name)
		}
		for name, family := range missing {
			err = errors.Join(err, admin.CreateColumnFamilyWithConfig(ctx, state.Table, name, family))
		}
	}
	if err != nil {
		return false, fmt.Errorf("set up state table %s: %w", state.Table, err)
	}
	return len(missing) > 0, nil
}

// call bounds one Bigtable call and words its error.
func (l *Ledger) call(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch err := do(ctx); {
	case err == nil:
		return nil
	case status.Code(err) == codes.NotFound:
		return fmt.Errorf("state table %s does not exist; create it with `jaguchi setup`: %w", l.name, err)
	case status.Code(err) == codes.DeadlineExceeded || errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("state table %s: Bigtable did not answer: %w", l.name, err)
	default:
		return fmt.Errorf("state table %s: %w", l.name, err)
	}
}

// record is a document as read. Revision 0 means that there is none.
type record[T any] struct {
	revision int64
	Format   int `json:"format"`
	Value    T   `json:"value"`
}

func newestCells() bigtable.ReadOption {
	return bigtable.RowFilter(bigtable.ChainFilters(bigtable.FamilyFilter(Family), bigtable.LatestNFilter(1)))
}

func decode[T any](row bigtable.Row) (*record[T], error) {
	r := new(record[T])
	var err error
	for _, cell := range row[Family] {
		switch cell.Column {
		case Family + ":" + revisionColumn:
			r.revision, _ = strconv.ParseInt(string(cell.Value), 10, 64)
		case Family + ":" + documentColumn:
			err = json.Unmarshal(cell.Value, r)
		}
	}
	switch {
	case r.Format > formatVersion:
		return nil, fmt.Errorf("ledger row %q has format %d, from a newer Jaguchi; upgrade this one", row.Key(), r.Format)
	case err != nil:
		return nil, fmt.Errorf("decode ledger row %q: %w", row.Key(), err)
	case len(row[Family]) > 0 && (r.Format < 1 || r.revision < 1):
		return nil, fmt.Errorf("ledger row %q is damaged: it lacks a document or a revision", row.Key())
	}
	return r, nil
}

func read[T any](ctx context.Context, l *Ledger, key string) (*record[T], error) {
	var row bigtable.Row
	err := l.call(ctx, func(ctx context.Context) (err error) {
		row, err = l.table.ReadRow(ctx, key, newestCells())
		return err
	})
	if err != nil {
		return nil, err
	}
	return decode[T](row)
}

// swap stores r as the next revision, unless another writer got there first.
func swap[T any](ctx context.Context, l *Ledger, key string, r *record[T]) (won bool, err error) {
	r.Format = formatVersion
	document, err := json.Marshal(r)
	if err != nil {
		return false, err
	}
	// Deleting first keeps the new cells the newest, whatever the writers' clocks say.
	write := bigtable.NewMutation()
	write.DeleteCellsInFamily(Family)
	write.Set(Family, revisionColumn, bigtable.Now(), strconv.AppendInt(nil, r.revision+1, 10))
	write.Set(Family, documentColumn, bigtable.Now(), document)

	exists := bigtable.ChainFilters(bigtable.FamilyFilter(Family), bigtable.ColumnFilter(revisionColumn), bigtable.LatestNFilter(1))
	conditional := bigtable.NewCondMutation(exists, nil, write)
	if r.revision > 0 {
		revision := strconv.FormatInt(r.revision, 10)
		same := bigtable.ValueRangeFilter([]byte(revision), []byte(revision+"\x00"))
		conditional = bigtable.NewCondMutation(bigtable.ChainFilters(exists, same), write, nil)
	}
	var matched bool
	err = l.call(ctx, func(ctx context.Context) error {
		return l.table.Apply(ctx, key, conditional, bigtable.GetCondMutationResult(&matched))
	})
	if err != nil || matched != (r.revision > 0) {
		return false, err
	}
	r.revision++
	return true, nil
}

// update applies change to a document, or to the zero value if there is none,
// until the write wins. It returns the document as it then stands.
func update[T any](ctx context.Context, l *Ledger, key string, change func(*record[T]) error) (*record[T], error) {
	for {
		r, err := read[T](ctx, l, key)
		if err != nil {
			return nil, err
		}
		if err := change(r); errors.Is(err, ErrUnchanged) {
			return r, nil
		} else if err != nil {
			return nil, err
		}
		if won, err := swap(ctx, l, key, r); won || err != nil {
			return r, err
		}
	}
}
