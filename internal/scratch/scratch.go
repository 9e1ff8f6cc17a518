// Package scratch gives each job a folder with a disk budget.
package scratch

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/jaguchi/jaguchi/internal/fault"
)

// DefaultLimit is the disk that one job may use.
const DefaultLimit = 64 << 30

// Dir is one job's folder. It is safe for concurrent use.
type Dir struct {
	path  string
	limit int64
	used  atomic.Int64
}

// New makes a private folder under parent, or under the system's if that is "".
func New(parent string, limit int64) (*Dir, error) {
	path, err := os.MkdirTemp(parent, "jaguchi-job-")
	if err != nil {
		return nil, fmt.Errorf("make scratch folder: %w", err)
	}
	return &Dir{path: path, limit: limit}, nil
}

// Path returns the path of a file in the folder.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// Left returns the bytes that remain of the budget.
func (d *Dir) Left() int64 { return d.limit - d.used.Load() }

// Spend counts bytes against the budget; a negative count gives them back.
// Bytes that it refuses are not counted.
func (d *Dir) Spend(bytes int64) error {
	if d.used.Add(bytes) > d.limit && bytes > 0 {
		d.used.Add(-bytes)
		return fault.Permanentf("the job needs more than %s of scratch disk: split the upload, or raise the worker's --scratch-limit", humanize.IBytes(uint64(d.limit)))
	}
	return nil
}

// Create makes a file whose writes count against the budget.
func (d *Dir) Create(name string) (*File, error) {
	f, err := os.Create(d.Path(name))
	if err != nil {
		return nil, fmt.Errorf("make scratch file: %w", err)
	}
	return &File{file: f, dir: d}, nil
}

// Remove deletes the folder and all that is in it.
func (d *Dir) Remove() error { return os.RemoveAll(d.path) }

// File is a scratch file, written from start to end.
type File struct {
	file *os.File
	dir  *Dir
}

func (f *File) Write(p []byte) (int, error) {
	if err := f.dir.Spend(int64(len(p))); err != nil {
		return 0, err
	}
	return f.file.Write(p)
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) { return f.file.ReadAt(p, offset) }

// Close closes the file and leaves it in place.
func (f *File) Close() error { return f.file.Close() }
