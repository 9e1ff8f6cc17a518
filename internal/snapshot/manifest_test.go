package snapshot_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

const manifestURL = "gs://state/manifest"

// format1 is the manifest of list(100, 1100, "x") after list(0, 1000, "x").
// Users have such files: never regenerate it. It also pins the row hash and the partitions.
func format1(t *testing.T) []byte {
	data, err := os.ReadFile("testdata/format-1.zst")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func worldWith(t *testing.T, manifest []byte) *world {
	w := newWorld(t)
	w.now = w.now.Add(3 * day)
	w.series, w.bucket.files[manifestURL] = ledger.Series{Manifest: manifestURL, Complete: true}, manifest
	return w
}

func TestFormat1StillOpens(t *testing.T) {
	for complete, want := range map[bool]outcome{
		true:  {added: 1, removed: 1, unchanged: 999, writes: 2},
		false: {added: 101, removed: 101, unchanged: 899, writes: 202},
	} {
		w := worldWith(t, format1(t))
		w.series.Complete = complete
		if got := w.load(list(101, 1101, "x")); got != want {
			t.Errorf("complete %t: got %+v, want %+v", complete, got, want)
		}
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	header := `{"columns":"of another shape","format":2}`
	manifest := zstd.EncodeTo(nil, append(binary.BigEndian.AppendUint32(nil, uint32(len(header))), header...))
	for _, force := range []bool{false, true} {
		_, err := worldWith(t, manifest).run(list(0, 1, "x"), attempt{force: force})
		wantPermanent(t, err, "has format 2 and this Jaguchi reads 1; upgrade")
	}
}

func TestDamageIsRefused(t *testing.T) {
	whole := format1(t)
	damaged := [][]byte{[]byte("text"), zstd.EncodeTo(nil, []byte("\xff\xff\xff\xff")), zstd.EncodeTo(nil, []byte("\x00\x00\x00\x02{}"))}
	for _, at := range []int{0, 3, 40, len(whole) / 2, len(whole) - 4, len(whole) - 1} {
		flipped := bytes.Clone(whole)
		flipped[at] ^= 0x10
		damaged = append(damaged, whole[:at], flipped)
	}
	for _, manifest := range damaged {
		_, err := worldWith(t, manifest).run(list(100, 1100, "x"), attempt{force: true})
		wantPermanent(t, err, manifestURL+", is truncated or damaged")
	}
}

func TestBrokenDownloadIsTransient(t *testing.T) {
	whole := format1(t)
	for _, at := range []int{0, len(whole) / 2, len(whole) - 1} {
		w := worldWith(t, whole[:at])
		w.bucket.failure = errors.New("connection reset")
		if _, err := w.run(list(100, 1100, "x"), attempt{}); !errors.Is(err, w.bucket.failure) || fault.ClassOf(err) != fault.ClassTransient {
			t.Errorf("after %d bytes: got the %s error %v", at, fault.ClassOf(err), err)
		}
	}
}

func TestLostManifestNeedsForce(t *testing.T) {
	w := worldWith(t, nil)
	clear(w.bucket.files)
	_, err := w.run(list(0, 5, "x"), attempt{})
	wantPermanent(t, err, "is gone; restore it, or run `jaguchi retry --force`")
	_, err = w.run(list(0, 5, "x"), attempt{force: true})
	w.must(err)
	w.mustHold(list(0, 5, "x"))
}
