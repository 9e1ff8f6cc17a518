// Package blob reads and writes objects, in Cloud Storage or in a stand-in.
package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"
)

// ErrNotFound means that the object, its bucket or that generation is gone.
var ErrNotFound = errors.New("no such object")

// Ref names an object. Generation 0 means whichever is live.
type Ref struct {
	Bucket     string `json:"bucket"`
	Name       string `json:"name"`
	Generation int64  `json:"generation,omitempty"`
}

// ParseURL parses gs://BUCKET/NAME. The name is taken as written, and may be empty.
func ParseURL(url string) (Ref, error) {
	rest, ok := strings.CutPrefix(url, "gs://")
	bucket, name, _ := strings.Cut(rest, "/")
	if !ok || bucket == "" {
		return Ref{}, fmt.Errorf("%q is not a gs://BUCKET/NAME URL", url)
	}
	return Ref{Bucket: bucket, Name: name}, nil
}

// URL returns gs://BUCKET/NAME.
func (r Ref) URL() string { return "gs://" + r.Bucket + "/" + r.Name }

// Join returns the object called name in the folder r.
func (r Ref) Join(name string) Ref {
	if folder := strings.TrimSuffix(r.Name, "/"); folder != "" {
		name = folder + "/" + name
	}
	return Ref{Bucket: r.Bucket, Name: name}
}

// Object is one generation of an object.
type Object struct {
	Ref
	Size    int64     `json:"size"`
	Created time.Time `json:"created"`
}

// Store is a set of buckets. Its errors are classed, and wrap ErrNotFound
// where that is the cause. It is safe for concurrent use.
type Store interface {
	// Stat describes the generation that ref names.
	Stat(ctx context.Context, ref Ref) (Object, error)
	// Open reads that generation, less any Content-Encoding. A read fails rather
	// than return bytes of another generation.
	Open(ctx context.Context, ref Ref) (io.ReadCloser, error)
	// List yields the live objects whose names start with prefix.Name, by name.
	List(ctx context.Context, prefix Ref) iter.Seq2[Object, error]
	// Put stores what write writes. If write fails, nothing changes.
	Put(ctx context.Context, ref Ref, write func(io.Writer) error) error
	// Delete removes the live object. A missing one is not an error.
	Delete(ctx context.Context, ref Ref) error
}
