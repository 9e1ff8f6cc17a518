package scratch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jaguchi/jaguchi/internal/fault"
)

func TestFilesShareOneBudget(t *testing.T) {
	dir, err := New(t.TempDir(), 10)
	if err != nil {
		t.Fatal(err)
	}
	write := func(name, text string) error {
		f, err := dir.Create(name)
		if err != nil {
			t.Fatal(err)
		}
		_, err = f.Write([]byte(text))
		return errors.Join(err, f.Close())
	}
	if err := write("a", "123456"); err != nil {
		t.Fatal(err)
	}
	if err := write("b", "12345"); fault.ClassOf(err) != fault.ClassPermanent || !strings.Contains(err.Error(), "--scratch-limit") {
		t.Errorf("got %v past the limit", err)
	}
	if text, _ := os.ReadFile(dir.Path("b")); len(text) > 0 || dir.Left() != 4 {
		t.Errorf("a refused write stored %q and left %d bytes", text, dir.Left())
	}
	if err := errors.Join(dir.Spend(-6), write("c", "1234567890"), dir.Remove()); err != nil {
		t.Error(err)
	}
	if exists(dir.Path("")) {
		t.Error("the folder is still there")
	}
}

func TestClaimRemovesOnlyDeadRoots(t *testing.T) {
	parent := filepath.Join(t.TempDir(), "new")
	claim := func() *Root {
		root, err := Claim(parent)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = root.Release() })
		return root
	}
	live, dead := claim(), claim()
	starting, foreign := filepath.Join(parent, rootPrefix+"starting"), filepath.Join(parent, "other")
	// A process that dies loses its lock, and nothing else.
	if err := errors.Join(dead.lock.Close(), os.Mkdir(starting, 0o700), os.Mkdir(foreign, 0o700)); err != nil {
		t.Fatal(err)
	}
	claim()
	for path, want := range map[string]bool{live.Path: true, starting: true, foreign: true, dead.Path: false} {
		if exists(path) != want {
			t.Errorf("%s exists: %t, want %t", path, !want, want)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
