package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/local/atomicfile"
)

// pathOf returns BUCKET/NAME. Names such as a/../b can be objects, but not files.
func pathOf(ref blob.Ref) (string, error) {
	path := ref.Bucket + "/" + ref.Name
	if !fs.ValidPath(path) || strings.Contains(ref.Bucket, "/") || strings.Contains(path, "\x00") {
		return "", fmt.Errorf("%w: no file can have that name", blob.ErrNotFound)
	}
	return path, nil
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

func classify(verb string, ref blob.Ref, err error) error {
	if err == nil {
		return nil
	}
	if missing(err) {
		err = blob.ErrNotFound
	}
	err = fmt.Errorf("%s %s: %w", verb, ref.URL(), err)
	if errors.Is(err, blob.ErrNotFound) || errors.Is(err, fs.ErrPermission) {
		return fault.Permanent(err)
	}
	return err
}

// Stat implements blob.Store. It waits a while for a file that is still arriving.
func (f *Folder) Stat(ctx context.Context, ref blob.Ref) (blob.Object, error) {
	object, r, err := f.open(ctx, ref)
	if err == nil {
		err = r.Close()
	}
	return object, classify("look up", ref, err)
}

// Open implements blob.Store.
func (f *Folder) Open(ctx context.Context, ref blob.Ref) (io.ReadCloser, error) {
	_, r, err := f.open(ctx, ref)
	return r, classify("read", ref, err)
}

func (f *Folder) open(ctx context.Context, ref blob.Ref) (blob.Object, io.ReadCloser, error) {
	path, err := pathOf(ref)
	if err != nil {
		return blob.Object{}, nil, err
	}
	if f.isState(path) {
		return f.openState(path, ref.Generation)
	}
	u, err := f.find(ctx, path, ref.Generation)
	if err != nil {
		return blob.Object{}, nil, err
	}
	file, err := os.OpenInRoot(f.dir, path)
	if err != nil {
		return blob.Object{}, nil, err
	}
	return u.object(path), &pinned{file, ref, u, xxh3.New()}, nil
}

// find returns the upload at path, if it has that generation.
func (f *Folder) find(ctx context.Context, path string, generation int64) (upload, error) {
	if u, ok := f.current(path, generation); ok {
		return u, nil
	}
	v, err := f.await(ctx, func(other string) bool { return other == path })
	if err != nil {
		return upload{}, err
	}
	if slices.Contains(v.arriving, path) {
		return upload{}, fmt.Errorf("%w: the file is still being written", blob.ErrNotFound)
	}
	if u, ok := f.current(path, generation); ok {
		return u, nil
	}
	return upload{}, blob.ErrNotFound
}

// current returns what the index says of path, if that is still true.
func (f *Folder) current(path string, generation int64) (upload, bool) {
	f.mu.Lock()
	u, ok := f.index.Uploads[path]
	f.mu.Unlock()
	if !ok || generation != 0 && generation != u.object(path).Generation {
		return upload{}, false
	}
	buckets, err := os.OpenRoot(f.dir)
	if err != nil {
		return upload{}, false
	}
	defer buckets.Close()
	info, err := buckets.Stat(path)
	return u, err == nil && stampOf(info) == u.Stamp
}

// pinned reads one upload, and fails if the file becomes another.
type pinned struct {
	file   *os.File
	ref    blob.Ref
	upload upload
	hash   *xxh3.Hasher
}

func (p *pinned) Read(b []byte) (int, error) {
	n, err := p.file.Read(b)
	end := errors.Is(err, io.EOF)
	if err != nil && !end {
		return 0, classify("read", p.ref, err)
	}
	info, statErr := p.file.Stat()
	if statErr != nil {
		return 0, classify("read", p.ref, statErr)
	}
	// The hash catches a writer that puts the modification time back.
	_, _ = p.hash.Write(b[:n])
	if !p.upload.Stamp.sameButForChanged(stampOf(info)) || end && p.hash.Sum64() != p.upload.Hash {
		return 0, classify("read", p.ref, fmt.Errorf("%w: the file changed while it was being read", blob.ErrNotFound))
	}
	return n, err
}

func (p *pinned) Close() error { return p.file.Close() }

// List implements blob.Store. Jaguchi's own files show only under state.files.
func (f *Folder) List(ctx context.Context, prefix blob.Ref) iter.Seq2[blob.Object, error] {
	return func(yield func(blob.Object, error) bool) {
		objects, err := f.list(ctx, prefix.Bucket+"/"+prefix.Name)
		if err != nil {
			yield(blob.Object{}, classify("list", prefix, err))
			return
		}
		objects = slices.DeleteFunc(objects, func(o blob.Object) bool {
			return o.Bucket != prefix.Bucket || !strings.HasPrefix(o.Name, prefix.Name)
		})
		slices.SortFunc(objects, func(a, b blob.Object) int { return cmp.Compare(a.Name, b.Name) })
		for _, object := range objects {
			if !yield(object, nil) {
				return
			}
		}
	}
}

// list returns at least the objects whose paths start with prefix.
func (f *Folder) list(ctx context.Context, prefix string) ([]blob.Object, error) {
	if f.isState(prefix + "/") {
		return f.listState(prefix)
	}
	v, err := f.await(ctx, func(path string) bool { return strings.HasPrefix(path, prefix) })
	return v.uploads, err
}

// Put implements blob.Store.
func (f *Folder) Put(_ context.Context, ref blob.Ref, write func(io.Writer) error) error {
	var writeErr error
	err := f.change(ref, func(root *os.Root, name string) error {
		err := atomicfile.Write(root, name, func(w io.Writer) error {
			writeErr = write(w)
			return writeErr
		})
		if err != nil {
			return err
		}
		// A file system's own clock can be too coarse to tell two generations apart.
		return root.Chtimes(name, time.Time{}, time.Now())
	})
	return cmp.Or(writeErr, classify("write", ref, err))
}

// Delete implements blob.Store.
func (f *Folder) Delete(_ context.Context, ref blob.Ref) error {
	err := classify("delete", ref, f.change(ref, func(root *os.Root, name string) error {
		if info, err := root.Lstat(name); err != nil || info.IsDir() {
			return err
		}
		return root.Remove(name)
	}))
	if errors.Is(err, blob.ErrNotFound) {
		return nil
	}
	return err
}

// change calls do with the place of ref's file.
func (f *Folder) change(ref blob.Ref, do func(root *os.Root, name string) error) error {
	path, err := pathOf(ref)
	if err != nil {
		return err
	}
	if f.isState(path) {
		return do(f.state, stateDir+path)
	}
	if err := os.MkdirAll(f.dir, 0o777); err != nil {
		return err
	}
	buckets, err := os.OpenRoot(f.dir)
	if err != nil {
		return err
	}
	defer buckets.Close()
	return do(buckets, path)
}
