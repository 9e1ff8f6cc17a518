package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/zeebo/xxh3"

	"github.com/jaguchi/jaguchi/internal/blob"
)

// view is the buckets at one moment.
type view struct {
	// uploads are oldest first.
	uploads []blob.Object
	// arriving are the paths of files that have not settled.
	arriving []string
}

// sighting is when a file was first seen with a stamp.
type sighting struct {
	stamp stamp
	at    time.Time
}

// survey looks at every file, and makes uploads of those that have settled.
// Only a look at them all can tell in what order they came.
func (f *Folder) survey(ctx context.Context) (view, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	buckets, err := os.OpenRoot(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return view{}, nil
	} else if err != nil {
		return view{}, fmt.Errorf("look for uploads: %w", err)
	}
	defer buckets.Close()
	lock := flock.New(filepath.Join(f.state.Name(), indexLock))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return view{}, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()

	arriving, err := f.update(buckets)
	if err != nil {
		return view{}, fmt.Errorf("look for uploads in %s: %w", f.dir, err)
	}
	v := view{arriving: arriving}
	for name, u := range f.index.Uploads {
		if _, found := slices.BinarySearch(arriving, name); !found {
			v.uploads = append(v.uploads, u.object(name))
		}
	}
	slices.SortFunc(v.uploads, func(a, b blob.Object) int { return a.Created.Compare(b.Created) })
	return v, nil
}

// update brings the index up to date, and returns the files still arriving, by name.
func (f *Folder) update(buckets *os.Root) (arriving []string, err error) {
	if err := f.index.refresh(f.state); err != nil {
		return nil, err
	}
	// One time for all files, so that a later one cannot settle before an earlier.
	now := time.Now()
	found, err := f.walk(buckets)
	if err != nil {
		return nil, err
	}
	known := len(f.index.Uploads)
	maps.DeleteFunc(f.index.Uploads, func(name string, _ upload) bool { return found.lacks(name) })
	maps.DeleteFunc(f.sightings, func(name string, s sighting) bool { return found.files[name] != s.stamp })
	changed := len(f.index.Uploads) < known

	fresh := map[string]upload{}
	for name, stamp := range found.files {
		old, ok := f.index.Uploads[name]
		if ok && old.Stamp == stamp && !old.Copied {
			continue
		}
		switch file, settled := f.settle(buckets, name, stamp, now); {
		case !settled:
			arriving = append(arriving, name)
		case ok && old.is(file):
			file.Created = old.Created
			f.index.Uploads[name], changed = file, true
		default:
			fresh[name] = file
		}
	}
	// A marker says that the files beside it are whole, so it waits for them.
	for name := range fresh {
		if f.isMarker(name) && slices.ContainsFunc(arriving, func(other string) bool { return strings.HasPrefix(other, path.Dir(name)+"/") }) {
			arriving = append(arriving, name)
			delete(fresh, name)
		}
	}
	slices.Sort(arriving)
	if f.admit(fresh, now); changed || len(fresh) > 0 {
		err = f.index.save(f.state)
	}
	return arriving, err
}

// settle describes a file if nothing seems to be writing it any more.
func (f *Folder) settle(buckets *os.Root, name string, seen stamp, now time.Time) (upload, bool) {
	if _, ok := f.sightings[name]; !ok {
		f.sightings[name] = sighting{seen, now}
	}
	// The sighting serves where the file system's clock is ahead of ours.
	rest := max(now.Sub(time.Unix(0, seen.Changed)), now.Sub(f.sightings[name].at))
	if rest < f.timing.settle {
		return upload{}, false
	}
	file, err := buckets.Open(name)
	if err != nil {
		// An unreadable file becomes an upload, so that its job fails and says why.
		return upload{Stamp: seen}, errors.Is(err, fs.ErrPermission) && rest >= f.timing.settleBlind
	}
	defer file.Close()
	if w := beingWritten(file); w == writingYes || w == writingUnknown && rest < f.timing.settleBlind {
		return upload{}, false
	}
	hash := xxh3.New()
	if _, err := io.Copy(hash, file); err != nil {
		return upload{}, false
	}
	info, err := file.Stat()
	return upload{Stamp: seen, Hash: hash.Sum64()}, err == nil && stampOf(info) == seen
}

// admit gives each new upload a millisecond of its own, in order of arrival.
// Markers go last, because a checkout or a copy of a folder may bring them first.
func (f *Folder) admit(fresh map[string]upload, now time.Time) {
	var files, markers []string
	for name := range fresh {
		if f.isMarker(name) {
			markers = append(markers, name)
		} else {
			files = append(files, name)
		}
	}
	next := max(f.index.Latest+1, now.UnixMilli()-int64(len(fresh)))
	for _, names := range [][]string{files, markers} {
		slices.SortFunc(names, func(a, b string) int {
			return cmp.Or(cmp.Compare(fresh[a].Stamp.Changed, fresh[b].Stamp.Changed), cmp.Compare(a, b))
		})
		for _, name := range names {
			u := fresh[name]
			u.Created = next
			f.index.Uploads[name], f.index.Latest = u, next
			next++
		}
	}
}

func (f *Folder) isMarker(file string) bool {
	bucket, name, _ := strings.Cut(file, "/")
	for _, pattern := range f.markers {
		if _, ok := pattern.Match(bucket, name); ok {
			return true
		}
	}
	return strings.HasPrefix(path.Base(name), "_")
}
