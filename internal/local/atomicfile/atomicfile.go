// Package atomicfile replaces a file inside an os.Root, whole or not at all.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path"
)

// Drafts is the folder of a root where files are until they are whole. What a
// crash leaves there can be deleted.
const Drafts = ".drafts"

// Write makes name hold what write writes, creating its folder if need be.
func Write(root *os.Root, name string, write func(io.Writer) error) error {
	if err := root.MkdirAll(Drafts, 0o777); err != nil {
		return err
	}
	draft := path.Join(Drafts, rand.Text())
	f, err := root.Create(draft)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(draft) }()
	buffered := bufio.NewWriterSize(f, 64<<10)
	if err := write(buffered); err != nil {
		_ = f.Close()
		return err
	}
	if err := errors.Join(buffered.Flush(), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	return root.Rename(draft, name)
}

// WriteBytes is Write for contents that are already in memory.
func WriteBytes(root *os.Root, name string, data []byte) error {
	return Write(root, name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
