package folder

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/fault"
)

func (p project) put(name, content string, fail error) error {
	return p.Put(p.t.Context(), blob.Ref{Bucket: "b", Name: name}, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return errors.Join(err, fail)
	})
}

func TestStoreContract(t *testing.T) {
	for _, folder := range []string{"in/", "state/"} {
		t.Run(folder, func(t *testing.T) {
			p, ctx := openProject(t, t.TempDir()), t.Context()
			ref := blob.Ref{Bucket: "b", Name: folder + "d/x"}
			for _, name := range []string{"d/x", "d-1", "e"} {
				must(t, p.put(folder+name, "one", nil))
			}
			first, err := p.Stat(ctx, ref)
			must(t, err)
			if err := p.put(ref.Name, "half", io.ErrShortWrite); !errors.Is(err, io.ErrShortWrite) {
				t.Errorf("a failed Put gave %v", err)
			}
			if got, err := p.read(first.Ref); got != "one" {
				t.Errorf("after a failed Put: %q, %v", got, err)
			}

			must(t, p.put(ref.Name, "two", nil))
			if got, err := p.read(ref); got != "two" {
				t.Errorf("after a Put: %q, %v", got, err)
			}
			var names []string
			for object, err := range p.List(ctx, blob.Ref{Bucket: "b", Name: folder + "d"}) {
				must(t, err)
				names = append(names, strings.TrimPrefix(object.Name, folder))
			}
			if !slices.Equal(names, []string{"d-1", "d/x"}) {
				t.Errorf("listed %q", names)
			}
			if _, err := os.Stat(p.path(ref.Name)); (err == nil) != (folder == "in/") {
				t.Errorf("under buckets/: %v", err)
			}

			gone := blob.Ref{Bucket: "b", Name: folder + "e"}
			must(t, p.Delete(ctx, gone))
			must(t, p.Delete(ctx, gone))
			for _, ref := range []blob.Ref{first.Ref, gone, ref.Join("under"), {Bucket: "b", Name: folder + "d"}, {Bucket: "none", Name: "x"}} {
				if _, err := p.Stat(ctx, ref); !errors.Is(err, blob.ErrNotFound) || fault.ClassOf(err) != fault.ClassPermanent {
					t.Errorf("%v gave %v", ref, err)
				}
			}
		})
	}
}

func TestReadFailsOnlyIfTheBytesChange(t *testing.T) {
	for name, c := range map[string]struct {
		change func(project)
		want   error
	}{
		"overwritten":          {func(p project) { p.write("xyz", "a") }, blob.ErrNotFound},
		"truncated":            {func(p project) { p.write("", "a") }, blob.ErrNotFound},
		"with its date kept":   {func(p project) { p.overwriteKeepingTime("a", "xyz") }, blob.ErrNotFound},
		"replaced by a rename": {func(p project) { must(p.t, p.put("a", "xyz", nil)) }, nil},
	} {
		p := openProject(t, t.TempDir())
		p.write("abc", "a")
		r, err := p.Open(t.Context(), p.expect("a")[0].Ref)
		must(t, err)
		_, err = r.Read(make([]byte, 1))
		must(t, err)
		c.change(p)
		if rest, err := io.ReadAll(r); !errors.Is(err, c.want) || err == nil && string(rest) != "bc" {
			t.Errorf("%s: got %q, %v", name, rest, err)
		}
		must(t, r.Close())
	}
}

func TestNamesStayInsideTheFolder(t *testing.T) {
	dir := t.TempDir()
	p := openProject(t, dir)
	outside := filepath.Join(dir, "outside")
	must(t, os.WriteFile(outside, []byte("private"), 0o666))
	p.write("x", "a")
	must(t, os.Symlink(outside, p.path("link")))
	must(t, os.Symlink(dir, p.path("up")))
	p.expect("a")
	for _, name := range []string{"../../outside", "state/../../../../outside", "up/outside", "link", "a\x00", ""} {
		ref := blob.Ref{Bucket: "b", Name: name}
		if got, err := p.read(ref); !errors.Is(err, blob.ErrNotFound) {
			t.Errorf("reading %q gave %q, %v", name, got, err)
		}
		_ = p.put(name, "overwritten", nil)
		_ = p.Delete(t.Context(), ref)
		if data, err := os.ReadFile(outside); string(data) != "private" {
			t.Fatalf("%q reached outside: %q, %v", name, data, err)
		}
	}
}

func TestIndexOfAnotherVersionIsLeftAlone(t *testing.T) {
	p := openProject(t, t.TempDir())
	p.write("x", "a")
	const index = `{"version": 2}`
	must(t, p.state.WriteFile(indexFile, []byte(index), 0o666))
	_, err := p.Scan(t.Context())
	if data, _ := p.state.ReadFile(indexFile); err == nil || !strings.Contains(err.Error(), "version 2") || string(data) != index {
		t.Errorf("got %v and index %s", err, data)
	}
}
