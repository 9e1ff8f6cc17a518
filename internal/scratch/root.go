package scratch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const (
	rootPrefix = "jaguchi-worker-"
	lockName   = "lock"
)

// Root is the folder that holds one process's Dirs.
type Root struct {
	Path string
	lock *flock.Flock
}

// Claim makes a Root under parent, or under the system's folder if that is "".
// It first removes the Roots of dead processes: a crash loop must not fill the disk.
func Claim(parent string) (*Root, error) {
	if parent == "" {
		parent = os.TempDir()
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, fmt.Errorf("make scratch folder: %w", err)
	}
	removeDead(parent)
	path, err := os.MkdirTemp(parent, rootPrefix)
	if err != nil {
		return nil, fmt.Errorf("make scratch folder: %w", err)
	}
	// The lock gets its name once it is held, so that no one takes this Root for dead.
	lock := flock.New(filepath.Join(path, lockName+".new"))
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("lock scratch folder: %w", err)
	}
	return &Root{path, lock}, os.Rename(lock.Path(), filepath.Join(path, lockName))
}

func removeDead(parent string) {
	entries, _ := os.ReadDir(parent) // what cannot be read is not ours
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), rootPrefix) {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		lock := flock.New(filepath.Join(path, lockName), flock.SetFlag(os.O_RDONLY))
		if free, _ := lock.TryLock(); free {
			_ = (&Root{path, lock}).Release()
		}
	}
}

// Release removes the Root and all that is in it.
func (r *Root) Release() error { return errors.Join(os.RemoveAll(r.Path), r.lock.Close()) }
