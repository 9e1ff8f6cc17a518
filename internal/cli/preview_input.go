package cli

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/upload"
)

// findInput sets the request's files and captures from preview's FILE.
func (p *preview) findInput(ctx context.Context, file string) (err error) {
	name := file
	if ref, notURL := blob.ParseURL(file); notURL != nil {
		if name, err = filepath.Abs(file); err == nil {
			p.request.Files, err = filesOnDisk(file, p.request.Pipeline.Input.Files)
		}
	} else if !p.sql {
		p.request.Files, err = p.filesInBucket(ctx, ref)
	}
	if err != nil {
		return err
	}
	return p.findCaptures(filepath.ToSlash(name))
}

// findCaptures takes them from --capture, or from any end of the path that the pattern matches.
func (p *preview) findCaptures(path string) error {
	pattern := p.request.Pipeline.Match
	captures, matched := config.Captures(nil), false
	for rest, more := path, true; more && !matched; _, rest, more = strings.Cut(rest, "/") {
		captures, matched = pattern.Match(pattern.Bucket(), rest)
	}
	if !matched {
		captures = config.Captures{}
	}
	for name, value := range p.captures {
		if !slices.Contains(pattern.Names(), name) {
			return misusef("--capture %s: the pattern %s has no such capture", name, pattern)
		}
		captures[name] = value
	}
	for _, name := range pattern.Names() {
		if captures[name] == "" {
			captures[name] = name
			p.notef("The path does not give {%s}, so it stands for itself; --capture %[1]s=VALUE sets it.", name)
		}
	}
	p.request.Captures = captures
	return nil
}

func (p *preview) filesInBucket(ctx context.Context, ref blob.Ref) ([]engine.File, error) {
	clients, err := p.clients(ctx)
	if err != nil {
		return nil, err
	}
	store, err := clients.Store()
	if err != nil {
		return nil, err
	}
	object, err := store.Stat(ctx, ref)
	if err != nil {
		return nil, upload.ExplainGone(ref, err)
	}
	objects, err := upload.Inputs(ctx, store, object, p.request.Pipeline.Input.Files)
	return upload.Files(store, objects), err
}

// filesOnDisk is upload.Inputs for a path.
func filesOnDisk(path, glob string) (files []engine.File, err error) {
	add := func(path string) error {
		info, err := os.Stat(path)
		if err == nil && info.IsDir() {
			err = fmt.Errorf("%s is a folder", path)
		}
		if err != nil {
			return err
		}
		files = append(files, engine.File{Name: path, Size: info.Size(), Open: func(context.Context) (io.ReadCloser, error) { return os.Open(path) }})
		return nil
	}
	switch glob {
	case "":
		err = add(path)
		return files, err
	case config.FilesNone:
		return nil, nil
	}
	pattern, err := config.CompileGlob(glob)
	if err != nil {
		return nil, err
	}
	folder := filepath.Dir(path)
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == filepath.Base(path) || !pattern.MatchString(name) {
			return err
		}
		return add(filepath.Join(folder, name))
	})
	if err == nil && files == nil {
		err = fmt.Errorf("no file matches %q beside the marker %s", glob, path)
	}
	return files, err
}
