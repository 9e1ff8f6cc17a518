package incident

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/fault"
)

var errReadOnly = fault.Permanent(errors.New("the simulation's bucket is read-only"))

// bucket is a read-only blob.Store in memory. The modelled table keeps no rows,
// so every upload can be the same CSV file.
type bucket struct {
	uploads []blob.Object
	content []byte
}

// newBucket makes uploads whose rows each have a key and one value.
func newBucket(uploads, rows, valueBytes int) *bucket {
	b := &bucket{content: []byte("rowkey,segments\n")}
	value := strings.Repeat("x", valueBytes)
	for row := range rows {
		b.content = fmt.Appendf(b.content, "user%08d,%s\n", row, value)
	}
	for i := range uploads {
		ref := blob.Ref{Bucket: "uploads", Name: fmt.Sprintf("%04d.csv", i), Generation: 1}
		b.uploads = append(b.uploads, blob.Object{Ref: ref, Size: int64(len(b.content)), Created: time.Now()})
	}
	return b
}

// index returns an upload's place in the burst, or -1.
func (b *bucket) index(ref blob.Ref) int {
	return slices.IndexFunc(b.uploads, func(o blob.Object) bool { return o.URL() == ref.URL() })
}

func (b *bucket) Stat(_ context.Context, ref blob.Ref) (blob.Object, error) {
	if i := b.index(ref); i >= 0 {
		return b.uploads[i], nil
	}
	return blob.Object{}, fault.Permanentf("look up %s: %w", ref.URL(), blob.ErrNotFound)
}

func (b *bucket) Open(ctx context.Context, ref blob.Ref) (io.ReadCloser, error) {
	if _, err := b.Stat(ctx, ref); err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(b.content)), nil
}

func (b *bucket) List(_ context.Context, prefix blob.Ref) iter.Seq2[blob.Object, error] {
	return func(yield func(blob.Object, error) bool) {
		for _, object := range b.uploads {
			if strings.HasPrefix(object.URL(), prefix.URL()) && !yield(object, nil) {
				return
			}
		}
	}
}

func (b *bucket) Put(context.Context, blob.Ref, func(io.Writer) error) error { return errReadOnly }
func (b *bucket) Delete(context.Context, blob.Ref) error                     { return errReadOnly }
