package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"time"

	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"

	"github.com/jaguchi/jaguchi/internal/fault"
)

const (
	// callTimeout bounds the client's own retries of a small call.
	callTimeout = time.Minute
	// uploadChunk is the memory that a Put holds so that it can resend.
	uploadChunk = 4 << 20
)

// GCS is the Store on Cloud Storage.
type GCS struct{ Client *storage.Client }

func (g GCS) handle(ref Ref) *storage.ObjectHandle {
	h := g.Client.Bucket(ref.Bucket).Object(ref.Name)
	if ref.Generation != 0 {
		return h.Generation(ref.Generation)
	}
	return h
}

// Stat implements Store.
func (g GCS) Stat(ctx context.Context, ref Ref) (Object, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	attrs, err := g.handle(ref).Attrs(ctx)
	if err != nil {
		return Object{}, classify("look up", ref, err)
	}
	return objectOf(ref.Bucket, attrs), nil
}

// Open implements Store.
func (g GCS) Open(ctx context.Context, ref Ref) (io.ReadCloser, error) {
	r, err := g.handle(ref).NewReader(ctx)
	if err != nil {
		return nil, classify("read", ref, err)
	}
	return r, nil
}

// List implements Store.
func (g GCS) List(ctx context.Context, prefix Ref) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		objects := g.Client.Bucket(prefix.Bucket).Objects(ctx, &storage.Query{Prefix: prefix.Name})
		for {
			attrs, err := objects.Next()
			switch {
			case errors.Is(err, iterator.Done):
				return
			case err != nil:
				yield(Object{}, classify("list", prefix, err))
				return
			case !yield(objectOf(prefix.Bucket, attrs), nil):
				return
			}
		}
	}
}

// Put implements Store.
func (g GCS) Put(ctx context.Context, ref Ref, write func(io.Writer) error) error {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	w := g.handle(ref).NewWriter(ctx)
	w.ChunkSize = uploadChunk
	if err := write(w); err != nil {
		return err
	}
	return classify("write", ref, w.Close())
}

// Delete implements Store.
func (g GCS) Delete(ctx context.Context, ref Ref) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := classify("delete", ref, g.handle(ref).Delete(ctx)); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

func objectOf(bucket string, attrs *storage.ObjectAttrs) Object {
	return Object{Ref{bucket, attrs.Name, attrs.Generation}, attrs.Size, attrs.Created.UTC()}
}

func classify(verb string, ref Ref, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, storage.ErrObjectNotExist) || errors.Is(err, storage.ErrBucketNotExist) {
		return fault.Permanentf("%s %s: %w", verb, ref.URL(), ErrNotFound)
	}
	err = fmt.Errorf("%s %s: %w", verb, ref.URL(), err)
	if api, ok := errors.AsType[*googleapi.Error](err); ok {
		switch api.Code {
		case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound:
			return fault.Permanent(err)
		}
	}
	return err
}
