// Package folder makes a folder stand in for Cloud Storage: gs://NAME/x is the
// file buckets/NAME/x, once nothing is writing it.
package folder

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/config"
)

const bucketsDir = "buckets"

// timing says how long the folder waits for things.
type timing struct {
	// settle is how long a file must rest, for writers that close and reopen it.
	settle time.Duration
	// settleBlind replaces settle where there is no telling whether a file is open.
	settleBlind time.Duration
	// patience bounds a wait for files that are still arriving.
	patience time.Duration
	poll     time.Duration
}

// Folder is the blob.Store of a local project. Several processes may each have one.
type Folder struct {
	dir   string
	state *os.Root
	// statePrefix is state.files as BUCKET/FOLDER/. Those objects are kept under state.
	statePrefix string
	markers     []config.Pattern
	log         *slog.Logger
	timing      timing

	mu        sync.Mutex
	index     index
	sightings map[string]sighting
	ignored   map[string]bool
}

// New returns the buckets beside cfg. It keeps its own files under state.
func New(cfg *config.Config, state *os.Root, log *slog.Logger) *Folder {
	f := &Folder{
		dir:         filepath.Join(cfg.Dir, bucketsDir),
		state:       state,
		statePrefix: strings.TrimSuffix(strings.TrimPrefix(cfg.State.Files, "gs://"), "/") + "/",
		log:         log,
		timing:      timing{settle: 400 * time.Millisecond, settleBlind: 2 * time.Second, patience: 10 * time.Second, poll: 100 * time.Millisecond},
		sightings:   map[string]sighting{},
		ignored:     map[string]bool{},
	}
	for _, p := range cfg.Pipelines {
		if p.Input.Files != "" && p.Input.Files != config.FilesNone {
			f.markers = append(f.markers, p.Match)
		}
	}
	return f
}

func (f *Folder) isState(path string) bool { return strings.HasPrefix(path, f.statePrefix) }

// Scan returns every upload, oldest first. It waits a while for files that are
// still arriving, then logs them and leaves them out.
func (f *Folder) Scan(ctx context.Context) ([]blob.Object, error) {
	v, err := f.await(ctx, func(string) bool { return true })
	for _, name := range v.arriving {
		f.log.Warn("leaving out a file that is still being written", "object", "gs://"+name)
	}
	return v.uploads, err
}

// await surveys until no file that matters is arriving, or patience runs out.
func (f *Folder) await(ctx context.Context, matters func(path string) bool) (view, error) {
	deadline := time.Now().Add(f.timing.patience)
	for {
		v, err := f.survey(ctx)
		if err != nil || !slices.ContainsFunc(v.arriving, matters) || time.Now().After(deadline) {
			return v, err
		}
		select {
		case <-ctx.Done():
			return view{}, ctx.Err()
		case <-time.After(f.timing.poll):
		}
	}
}

// Watch passes each upload to found, oldest first, and then each new one. It
// returns nil when ctx ends, or the first error.
func (f *Folder) Watch(ctx context.Context, found func(blob.Object) error) error {
	// Polling, unlike file events, works on every mount and misses nothing.
	for passed := map[blob.Ref]bool{}; ; {
		start := time.Now()
		v, err := f.survey(ctx)
		// A large folder is looked at less often, so as not to keep a core busy.
		pause := min(max(2*f.timing.poll, 20*time.Since(start)), 5*time.Second)
		for i := 0; i < len(v.uploads) && err == nil; i++ {
			if object := v.uploads[i]; !passed[object.Ref] {
				passed[object.Ref] = true
				err = found(object)
			}
		}
		if err != nil && !errors.Is(err, ctx.Err()) {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}
