package folder

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// project is a Folder that hardly waits. Its uploads are in the bucket "b".
type project struct {
	*Folder
	t *testing.T
}

func openProject(t *testing.T, dir string) project {
	must(t, os.MkdirAll(filepath.Join(dir, ".jaguchi"), 0o777))
	state, err := os.OpenRoot(filepath.Join(dir, ".jaguchi"))
	must(t, err)
	t.Cleanup(func() { _ = state.Close() })
	marker, err := config.ParsePattern("gs://b/**/DONE")
	must(t, err)
	f := New(&config.Config{
		Dir: dir, State: config.State{Files: "gs://b/state"},
		Pipelines: map[string]*config.Pipeline{"parts": {Match: marker, Input: config.Input{Files: "*.csv"}}},
	}, state, slog.New(slog.DiscardHandler))
	// The wait still outlasts a tick of the file system's clock.
	f.timing.settle, f.timing.settleBlind, f.timing.poll = 25*time.Millisecond, 25*time.Millisecond, 5*time.Millisecond
	return project{f, t}
}

func (p project) path(name string) string { return filepath.Join(p.dir, "b", name) }

func (p project) write(content string, names ...string) {
	for _, name := range names {
		must(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o777))
		must(p.t, os.WriteFile(p.path(name), []byte(content), 0o666))
	}
}

// expect scans, and checks the uploads' names and that each has a later millisecond.
func (p project) expect(want ...string) []blob.Object {
	p.t.Helper()
	objects, err := p.Scan(p.t.Context())
	must(p.t, err)
	var got []string
	for i, object := range objects {
		got = append(got, object.Name)
		if i > 0 && object.Created.UnixMilli() <= objects[i-1].Created.UnixMilli() {
			p.t.Errorf("%v is not after %v", object, objects[i-1])
		}
	}
	if !slices.Equal(got, want) {
		p.t.Fatalf("got uploads %q, want %q", got, want)
	}
	return objects
}

func (p project) read(ref blob.Ref) (string, error) {
	r, err := p.Open(p.t.Context(), ref)
	if err != nil {
		return "", err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	return string(data), err
}

// overwriteKeepingTime does what cp -p can: same size, same inode, same date.
func (p project) overwriteKeepingTime(name, content string) {
	info, err := os.Stat(p.path(name))
	must(p.t, err)
	p.write(content, name)
	must(p.t, os.Chtimes(p.path(name), time.Time{}, info.ModTime()))
}

func TestWhatMakesANewUpload(t *testing.T) {
	for name, c := range map[string]struct {
		change func(project)
		isNew  bool
	}{
		"nothing":            {func(project) {}, false},
		"chmod":              {func(p project) { must(p.t, os.Chmod(p.path("a"), 0o600)) }, false},
		"same size":          {func(p project) { p.write("two", "a") }, true},
		"same bytes":         {func(p project) { p.write("one", "a") }, true},
		"same size and date": {func(p project) { p.overwriteKeepingTime("a", "two") }, true},
		"moved in with an old date": {func(p project) {
			p.write("old", "a.part")
			must(p.t, os.Chtimes(p.path("a.part"), time.Time{}, time.Unix(1e9, 0)))
			must(p.t, os.Rename(p.path("a.part"), p.path("a")))
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			p := openProject(t, dir)
			p.write("one", "a", "b")
			before := p.expect("a", "b")
			c.change(p)
			restarted := openProject(t, dir)
			if !c.isNew {
				if after := restarted.expect("a", "b"); !slices.Equal(before, after) {
					t.Errorf("%v became %v", before, after)
				}
				return
			}
			after := restarted.expect("b", "a")
			if _, err := p.read(before[0].Ref); !errors.Is(err, blob.ErrNotFound) {
				t.Errorf("the old generation gave %v", err)
			}
			if got, err := p.Stat(t.Context(), blob.Ref{Bucket: "b", Name: "a"}); got != after[1] {
				t.Errorf("two processes see %v and %v: %v", got, after[1], err)
			}
		})
	}
}

func TestCopiedProjectKeepsItsGenerations(t *testing.T) {
	dir, copied := t.TempDir(), t.TempDir()
	p := openProject(t, dir)
	p.write("one", "edited", "z")
	p.expect("edited", "z")
	p.write("one", "a")
	before := p.expect("edited", "z", "a")
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	q := openProject(t, copied)
	q.write("two", "edited")
	if after := q.expect("z", "a", "edited"); !slices.Equal(before[1:], after[:2]) {
		t.Errorf("%v became %v", before, after)
	}
	q.write("one", "z")
	q.expect("a", "edited", "z")
}

func TestFilesFoundTogetherKeepTheirOrderWithMarkersLast(t *testing.T) {
	p := openProject(t, t.TempDir())
	p.write("", "d/DONE", "d/_SUCCESS", "d/z.csv")
	for first := changed(t, p.path("d/z.csv")); ; {
		if p.write("", "d/a.csv"); changed(t, p.path("d/a.csv")) > first {
			break
		}
	}
	p.expect("d/z.csv", "d/a.csv", "d/DONE", "d/_SUCCESS")
}

func changed(t *testing.T, path string) int64 {
	info, err := os.Stat(path)
	must(t, err)
	return stampOf(info).Changed
}

func TestStalledCopyIsNotAnUploadAndHoldsBackItsMarker(t *testing.T) {
	p := openProject(t, t.TempDir())
	p.write("", "other/x.csv")
	p.expect("other/x.csv")
	p.write("", "d/_SUCCESS")
	slow, err := os.Create(p.path("d/slow.csv"))
	must(t, err)
	defer slow.Close()
	probe, err := os.Open(slow.Name())
	must(t, err)
	defer probe.Close()
	if beingWritten(probe) == writingUnknown {
		t.Skip("this system cannot tell whether a file is open")
	}
	_, err = slow.WriteString("half")
	must(t, err)
	patience := p.timing.patience
	p.timing.patience = 8 * p.timing.settle
	p.expect("other/x.csv")
	if _, err := p.read(blob.Ref{Bucket: "b", Name: "d/slow.csv"}); !errors.Is(err, blob.ErrNotFound) {
		t.Errorf("half a file gave %v", err)
	}
	must(t, slow.Close())
	p.timing.patience = patience
	p.expect("other/x.csv", "d/slow.csv", "d/_SUCCESS")
}

func TestKnownFilesCostNoWaitAndNoWrite(t *testing.T) {
	dir := t.TempDir()
	p := openProject(t, dir)
	p.write("x", "a")
	p.expect("a")
	index := filepath.Join(dir, ".jaguchi", indexFile)
	before := changed(t, index)
	p = openProject(t, dir)
	p.timing.settle, p.timing.patience = time.Hour, 0
	if p.expect("a"); changed(t, index) != before {
		t.Error("the index was rewritten")
	}
}

func TestOnlyRealFilesAreUploads(t *testing.T) {
	p := openProject(t, t.TempDir())
	p.expect()
	p.write("x", "a.csv", ".DS_Store", ".git/x", "a.csv.PART", "a.crdownload", "~$a.xlsx", "a.csv~", "state/x", "../loose.csv")
	p.expect("a.csv")
	must(t, os.Remove(p.path("a.csv")))
	p.expect()
}

func TestWatchPassesEachGenerationOnce(t *testing.T) {
	p := openProject(t, t.TempDir())
	p.write("1", "a")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var got []string
	must(t, p.Watch(ctx, func(object blob.Object) error {
		content, err := p.read(object.Ref)
		switch got = append(got, object.Name+content); len(got) {
		case 1:
			p.write("2", "b")
		case 2:
			p.write("3", "a")
		default:
			cancel()
		}
		return err
	}))
	if !slices.Equal(got, []string{"a1", "b2", "a3"}) {
		t.Errorf("got %q", got)
	}
	if err := p.Watch(t.Context(), func(blob.Object) error { return io.ErrClosedPipe }); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failing callback gave %v", err)
	}
}
