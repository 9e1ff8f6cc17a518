package folder

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/local/atomicfile"
)

const (
	indexFile    = "uploads.json"
	indexLock    = "uploads.lock"
	indexVersion = 1
)

// index remembers when each file became an upload, which no file system does.
// Every process reads and writes it under indexLock.
type index struct {
	Version int `json:"version"`
	// Place is the stamp of indexLock. It changes when the project is copied.
	Place stamp `json:"place"`
	// Latest is the newest Created ever given.
	Latest int64 `json:"latest"`
	// Uploads is keyed by BUCKET/NAME.
	Uploads map[string]upload `json:"uploads"`

	// stored is the file as last read or written.
	stored []byte
}

type upload struct {
	Stamp stamp  `json:"stamp"`
	Hash  uint64 `json:"xxh3,string"`
	// Created is in milliseconds since 1970.
	Created int64 `json:"created"`
	// Copied means that Stamp describes the file in another copy of the project.
	Copied bool `json:"copied,omitempty"`
}

// object gives the upload a generation as Cloud Storage does: its time in microseconds.
func (u upload) object(path string) blob.Object {
	bucket, name, _ := strings.Cut(path, "/")
	return blob.Object{
		Ref:     blob.Ref{Bucket: bucket, Name: name, Generation: u.Created * 1000},
		Size:    u.Stamp.Size,
		Created: time.UnixMilli(u.Created).UTC(),
	}
}

// is reports whether a file with a new stamp is still the same upload. Writing
// the same bytes again is a new one, as in Cloud Storage.
func (u upload) is(file upload) bool {
	return u.Hash == file.Hash && (u.Copied || u.Stamp.sameButForChanged(file.Stamp))
}

// refresh takes in what other processes have recorded.
func (x *index) refresh(state *os.Root) error {
	lock, err := state.Stat(indexLock)
	if err != nil {
		return err
	}
	data, err := state.ReadFile(indexFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		*x = index{Version: indexVersion}
	case err != nil:
		return err
	case x.stored == nil || !bytes.Equal(data, x.stored):
		*x = index{}
		if err = json.Unmarshal(data, x); err == nil && x.Version != indexVersion {
			err = fmt.Errorf("it has version %d, and this Jaguchi reads version %d", x.Version, indexVersion)
		}
		if err != nil {
			*x = index{}
			return fmt.Errorf("read %s: %w; deleting %s starts afresh", filepath.Join(state.Name(), indexFile), err, state.Name())
		}
		x.stored = data
	}
	if x.Uploads == nil {
		x.Uploads = map[string]upload{}
	}
	if x.Place != stampOf(lock) {
		x.Place = stampOf(lock)
		for path, u := range x.Uploads {
			u.Copied = true
			x.Uploads[path] = u
		}
	}
	return nil
}

func (x *index) save(state *os.Root) error {
	data, err := json.Marshal(x)
	if err == nil {
		err = atomicfile.WriteBytes(state, indexFile, data)
	}
	if x.stored = data; err != nil {
		*x = index{} // Nobody may hear of a generation that was not recorded.
	}
	return err
}
