package folder

import (
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/jaguchi/jaguchi/internal/blob"
)

// stateDir holds the objects under state.files. Only Put writes them, so they
// need no settling and never change in place.
const stateDir = "files/"

func stateObject(path string, info fs.FileInfo) blob.Object {
	bucket, name, _ := strings.Cut(path, "/")
	return blob.Object{
		Ref:     blob.Ref{Bucket: bucket, Name: name, Generation: info.ModTime().UnixMicro()},
		Size:    info.Size(),
		Created: info.ModTime().UTC(),
	}
}

func (f *Folder) openState(path string, generation int64) (blob.Object, io.ReadCloser, error) {
	file, err := f.state.Open(stateDir + path)
	if err != nil {
		return blob.Object{}, nil, err
	}
	info, err := file.Stat()
	if err == nil {
		if object := stateObject(path, info); !info.IsDir() && (generation == 0 || generation == object.Generation) {
			return object, file, nil
		}
		err = blob.ErrNotFound
	}
	_ = file.Close()
	return blob.Object{}, nil, err
}

func (f *Folder) listState(prefix string) (objects []blob.Object, err error) {
	err = fs.WalkDir(f.state.FS(), stateDir+path.Dir(prefix), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				objects = append(objects, stateObject(strings.TrimPrefix(name, stateDir), info))
			}
		}
		if missing(err) {
			return nil
		}
		return err
	})
	return objects, err
}
