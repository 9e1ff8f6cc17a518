package spool_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/scratch"
	"github.com/jaguchi/jaguchi/internal/spool"
)

// row makes a row of about size bytes. The spool reads nothing but its key.
func row(key, size int) cells.Row {
	return append(cells.AppendRemoval(nil, fmt.Append(nil, key)), bytes.Repeat([]byte{byte(size)}, size)...)
}

// randomRows have few keys or many, and sizes on both sides of a block's.
var randomRows = rapid.Custom(func(t *rapid.T) []cells.Row {
	keys := rapid.SampledFrom([]int{1, 5, 5000}).Draw(t, "keys")
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) cells.Row {
		return row(rapid.IntRange(1, keys).Draw(t, "key"), rapid.SampledFrom([]int{0, 1, 127, 9000, 32 << 10, 200_000}).Draw(t, "size"))
	}), 0, 60).Draw(t, "rows")
})

func filled(t rapid.TB, parent string, rows []cells.Row) *spool.Spool {
	dir, err := scratch.New(parent, scratch.DefaultLimit)
	if err != nil {
		t.Fatal(err)
	}
	s := spool.New(dir)
	for _, row := range rows {
		if err := s.Add(row); err != nil {
			t.Fatal(err)
		}
	}
	// The open file stays readable, and many cases must not fill the disk.
	_ = os.Remove(dir.Path("spool"))
	return s
}

// bag counts each row.
type bag map[string]int

func readFrom(t rapid.TB, s *spool.Spool, first int) (rows bag, count int64) {
	rows = bag{}
	for r := s.Reader(first); ; count++ {
		row, err := r.Next()
		if errors.Is(err, io.EOF) {
			return rows, count
		} else if err != nil {
			t.Fatal(err)
		}
		rows[string(row)]++
	}
}

func TestDrainAndAddAgainstAModel(t *testing.T) {
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		rows, want := randomRows.Draw(t, "rows"), bag{}
		s := filled(t, parent, rows)
		defer s.Close()
		for _, row := range rows {
			want[string(row)]++
		}
		if got, _ := readFrom(t, s, 0); !maps.Equal(got, want) {
			t.Fatal("the spool does not hold what was added")
		}

		dropped := func(row string) bool { return len(row)%3 == 0 }
		for partition := range spool.Partitions {
			for row, err := range s.Drain(partition) {
				if err == nil && !dropped(string(row)) {
					err = s.Add(row)
				}
				if err != nil {
					t.Fatal(err)
				}
			}
		}
		maps.DeleteFunc(want, func(row string, _ int) bool { return dropped(row) })
		if got, count := readFrom(t, s, 0); !maps.Equal(got, want) || count != s.Count(spool.Partitions) {
			t.Fatal("the spool does not hold what was kept")
		}
	})
}

func TestCheckpointsIgnoreRowOrder(t *testing.T) {
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		rows, n := randomRows.Draw(t, "rows"), rapid.IntRange(0, spool.Partitions).Draw(t, "partitions")
		a, b := filled(t, parent, rows), filled(t, parent, rapid.Permutation(rows).Draw(t, "shuffled"))
		defer a.Close()
		defer b.Close()
		restOfA, count := readFrom(t, a, n)
		restOfB, _ := readFrom(t, b, n)
		if a.Digest(n) != b.Digest(n) || !maps.Equal(restOfA, restOfB) || b.Count(n)+count != int64(len(rows)) {
			t.Fatalf("the spools differ at partition %d", n)
		}
	})
}

func TestDigestSeesEveryChange(t *testing.T) {
	digests := map[uint64]bool{}
	for _, rows := range [][]cells.Row{nil, {row(1, 1)}, {row(1, 2)}, {row(2, 1)}, {row(1, 1), row(1, 1)}, {row(1, 1), row(2, 1)}} {
		digest := filled(t, t.TempDir(), rows).Digest(spool.Partitions)
		if digests[digest] {
			t.Errorf("the digest of %q is not new", rows)
		}
		digests[digest] = true
	}
}

func TestSequentialKeysSpreadEvenly(t *testing.T) {
	const each = 400
	var rows []cells.Row
	for key := range each * spool.Partitions {
		rows = append(rows, row(key, 0))
	}
	s := filled(t, t.TempDir(), rows)
	for i := range spool.Partitions {
		if n := s.Count(i+1) - s.Count(i); n < each*3/4 || n > each*5/4 {
			t.Errorf("partition %d has %d rows, want about %d", i, n, each)
		}
	}
}

func TestOneKeySpillsUpToTheScratchLimit(t *testing.T) {
	const limit, size = 1 << 20, 1000
	dir, err := scratch.New(t.TempDir(), limit)
	if err != nil {
		t.Fatal(err)
	}
	s := spool.New(dir)
	defer s.Close()
	if err = s.Add(row(1, size)); dir.Left() != limit {
		t.Error("one small row went to disk")
	}
	added := size
	for ; err == nil && added < 2*limit; added += size {
		err = s.Add(row(1, size))
	}
	if fault.ClassOf(err) != fault.ClassPermanent || !strings.Contains(err.Error(), "--scratch-limit") || added < limit*9/10 {
		t.Errorf("got %v after %d bytes", err, added)
	}
}

func TestShortFileIsNotTheEndOfTheRows(t *testing.T) {
	dir, err := scratch.New(t.TempDir(), scratch.DefaultLimit)
	if err != nil {
		t.Fatal(err)
	}
	s := spool.New(dir)
	defer s.Close()
	if err := errors.Join(s.Add(row(1, 100_000)), os.Truncate(dir.Path("spool"), 10)); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Reader(0).Next(); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}
