package tables

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/bttest"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// randomChange returns a call that any Bigtable should answer alike.
func randomChange(r *rand.Rand) func(*fixture) {
	key, family, millis, value := fmt.Sprint("k", r.IntN(12)), []string{"f", "g"}[r.IntN(2)], 1+r.IntN(3), fmt.Sprint(r.IntN(3))
	remove := bigtable.NewMutation()
	remove.DeleteTimestampRange(family, "q", 0, bigtable.Timestamp(millis*1000+1000))
	choice := r.IntN(20)
	return func(f *fixture) {
		ctx := f.t.Context()
		switch {
		case choice == 0:
			must(f.t, f.admin.DropRowRange(ctx, "t", key))
		case choice == 1:
			must(f.t, f.admin.DeleteColumnFamily(ctx, "t", "g"))
			must(f.t, f.admin.CreateColumnFamily(ctx, "t", "g"))
		case choice < 5:
			must(f.t, f.table.Apply(ctx, key, remove))
		case choice < 10:
			must(f.t, f.table.Apply(ctx, key, bigtable.NewCondMutation(bigtable.ValueFilter(value), remove, set(family, millis, value))))
		default:
			errs, err := f.table.ApplyBulk(ctx, []string{key, key + "0"}, []*bigtable.Mutation{set(family, millis, value), set("f", millis, value)})
			if err != nil || errs != nil {
				f.t.Fatal(err, errs)
			}
		}
	}
}

func TestBehavesLikeAnEmulatorThatNeverStops(t *testing.T) {
	plain, err := bttest.NewServer("127.0.0.1:0")
	must(t, err)
	defer plain.Close()
	model := &fixture{t: t}
	model.connect(plain.Addr)
	defer model.clients.Close()
	must(t, model.admin.CreateTable(t.Context(), "t"))
	must(t, model.admin.CreateColumnFamily(t.Context(), "t", "f"))
	f := newFixture(t, bigtable.NoGcPolicy())
	for _, each := range []*fixture{model, f} {
		must(t, each.admin.CreateColumnFamily(t.Context(), "t", "g"))
	}

	r := rand.New(rand.NewPCG(1, 2))
	for step := range 400 {
		change := randomChange(r)
		change(model)
		change(f)
		switch r.IntN(16) {
		case 0:
			f.restart()
		case 1:
			table := f.server.tables["projects/p/instances/i/tables/t"]
			table.mu.Lock()
			must(t, table.loadRows())
			must(t, table.compact())
			table.mu.Unlock()
		}
		for _, rows := range []bigtable.RowSet{bigtable.RowList{"k1", "k10", "k5"}, bigtable.InfiniteRange("")} {
			if diff := cmp.Diff(model.cells(rows), f.cells(rows)); diff != "" {
				t.Fatalf("step %d, reading %v: %s", step, rows, diff)
			}
		}
	}
}

func TestConcurrentWritesReplayInTheOrderApplied(t *testing.T) {
	f := newFixture(t, bigtable.NoGcPolicy())
	var writers errgroup.Group
	for w := range 8 {
		writers.Go(func() error {
			for i := range 50 {
				m := set("f", 1, fmt.Sprint(w))
				m.Set("f", "now", bigtable.ServerTime, nil)
				if err := f.table.Apply(t.Context(), fmt.Sprint(i), m); err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(t, writers.Wait())
	before := f.all()
	f.restart()
	if diff := cmp.Diff(before, f.all()); diff != "" {
		t.Error(diff)
	}
}

func TestFailedWriteLeavesNothing(t *testing.T) {
	f := newFixture(t, bigtable.NoGcPolicy())
	m := set("f", 1, "half")
	m.Set("absent", "q", 1000, nil)
	if err := f.table.Apply(t.Context(), "k", m); err == nil || f.all() != nil {
		t.Errorf("got %v and cells %q", err, f.all())
	}
}

func TestBulkWriteCreatesItsDestination(t *testing.T) {
	f := newFixture(t, bigtable.NoGcPolicy())
	must(t, f.table.Apply(t.Context(), "old", set("f", 1, "x")))
	must(t, f.admin.DeleteTable(t.Context(), "t"))
	f.restart()
	if _, err := f.table.ReadRow(t.Context(), "old"); status.Code(err) != codes.NotFound {
		t.Fatalf("a deleted table gave %v", err)
	}
	if errs, err := f.table.ApplyBulk(t.Context(), []string{"k"}, []*bigtable.Mutation{set("new", 1, "v")}); err != nil || errs != nil {
		t.Fatal(err, errs)
	}
	f.restart()
	if got := f.all(); !slices.Equal(got, []string{"k new:q@1=v"}) {
		t.Errorf("got %q", got)
	}
}

func TestTornTailIsDroppedAndWritingGoesOn(t *testing.T) {
	f := newFixture(t, bigtable.NoGcPolicy())
	must(t, f.table.Apply(t.Context(), "a", set("f", 1, "kept")))
	whole := len(f.journalBytes())
	must(t, f.table.Apply(t.Context(), "b", set("f", 1, strings.Repeat("torn", 20))))
	data := f.journalBytes()
	for _, torn := range [][]byte{data[:whole+1], data[:whole+frameBytes], data[:len(data)-1], append(data[:whole:whole], make([]byte, 4096)...)} {
		f.stop()
		must(t, os.WriteFile(f.journalPath(), torn, 0o666))
		must(t, f.start())
		if f.all(); !bytes.Equal(f.journalBytes(), torn) {
			t.Error("reading changed the journal")
		}
		must(t, f.table.Apply(t.Context(), "c", set("f", 1, "new")))
		f.restart()
		if got := f.all(); !slices.Equal(got, []string{"a f:q@1=kept", "c f:q@1=new"}) {
			t.Errorf("cut at %d: got %q", len(torn), got)
		}
	}
}

func TestAnyDamagedByteIsAnErrorAndNothingIsDeleted(t *testing.T) {
	f := newFixture(t, bigtable.NoGcPolicy())
	must(t, f.table.Apply(t.Context(), "a", set("f", 1, "1")))
	must(t, f.table.Apply(t.Context(), "b", set("f", 1, "2")))
	f.stop()
	data := f.journalBytes()
	for i := range data {
		damaged := bytes.Clone(data)
		damaged[i] ^= 0x10
		must(t, os.WriteFile(f.journalPath(), damaged, 0o666))
		if err := f.start(); err == nil || !strings.Contains(err.Error(), f.journalPath()) || !strings.Contains(err.Error(), "damaged") {
			t.Fatalf("byte %d: got %v", i, err)
		}
		if !bytes.Equal(f.journalBytes(), damaged) {
			t.Fatalf("byte %d: the journal changed", i)
		}
	}
}

func TestRewritingOneRowKeepsTheJournalSmall(t *testing.T) {
	policy := bigtable.UnionPolicy(bigtable.MaxVersionsPolicy(1), bigtable.MaxAgePolicy(time.Hour))
	f := newFixture(t, policy)
	must(t, f.table.Apply(t.Context(), "expired", set("f", 1, "x")))
	now, value := int(time.Now().UnixMilli()), strings.Repeat("v", 16<<10)
	for i := range 200 {
		must(t, f.table.Apply(t.Context(), "lease", set("f", now+i, value)))
	}
	if size := len(f.journalBytes()); size > 2*minStaleBytes {
		t.Errorf("the journal has %d bytes", size)
	}
	f.restart()
	if got := f.all(); got[len(got)-1] != fmt.Sprintf("lease f:q@%d=%s", now+199, value) || strings.HasPrefix(got[0], "expired") {
		t.Errorf("got %.40q", got)
	}
	info, err := f.admin.TableInfo(t.Context(), "t")
	must(t, err)
	if got := info.FamilyInfos[0].FullGCPolicy.String(); got != policy.String() {
		t.Errorf("the policy became %s", got)
	}
}

func TestCollectorHasNoRuleToRunOnRows(t *testing.T) {
	f := newFixture(t, bigtable.MaxVersionsPolicy(1))
	must(t, f.admin.CreateColumnFamilyWithConfig(t.Context(), "t", "g", bigtable.Family{GCPolicy: bigtable.MaxVersionsPolicy(1)}))
	f.all()
	must(t, f.admin.SetGCPolicy(t.Context(), "t", "f", bigtable.MaxVersionsPolicy(2)))
	table := f.server.tables["projects/p/instances/i/tables/t"]
	schema, err := table.rows.GetTable(t.Context(), &adminpb.GetTableRequest{Name: table.name})
	must(t, err)
	for _, name := range []string{"f", "g"} {
		if family := schema.ColumnFamilies[name]; family == nil || family.GcRule != nil {
			t.Errorf("family %s is %v", name, family)
		}
	}
}

// BenchmarkRestart measures what a command pays to read a stored table.
func BenchmarkRestart(b *testing.B) {
	for _, rows := range []int{42_000, 1_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			f := newFixture(b, bigtable.NoGcPolicy())
			m := bigtable.NewMutation()
			for _, column := range []string{"city", "state", "county", "latitude", "longitude"} {
				m.Set("f", column, 1000, []byte("Holtsville"))
			}
			for start := 0; start < rows; start += 1000 {
				keys := make([]string, 1000)
				for i := range keys {
					keys[i] = fmt.Sprintf("%08d", start+i)
				}
				_, err := f.table.ApplyBulk(b.Context(), keys, slices.Repeat([]*bigtable.Mutation{m}, len(keys)))
				must(b, err)
			}
			for name, set := range map[string]bigtable.RowSet{"get": bigtable.RowList{"00000501"}, "load": bigtable.PrefixRange("00000501")} {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						if f.restart(); len(f.cells(set)) != 5 {
							b.Fatal("the row is missing")
						}
					}
				})
			}
		})
	}
}
