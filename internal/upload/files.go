package upload

import (
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/fault"
)

// MaxParts is how many part files one upload may have.
const MaxParts = 10_000

// Inputs returns what a job reads, by its pipeline's input.files: the upload
// itself, nothing, or the part files that the upload is the marker of.
func Inputs(ctx context.Context, store blob.Store, object blob.Object, files string) ([]blob.Object, error) {
	switch files {
	case "":
		return []blob.Object{object}, nil
	case config.FilesNone:
		return nil, nil
	}
	return findParts(ctx, store, object, files)
}

func findParts(ctx context.Context, store blob.Store, marker blob.Object, glob string) ([]blob.Object, error) {
	pattern, err := config.CompileGlob(glob)
	if err != nil {
		return nil, fault.Permanentf("input.files: %w", err)
	}
	folder, _ := path.Split(marker.Name)
	var parts []blob.Object
	for part, err := range store.List(ctx, blob.Ref{Bucket: marker.Bucket, Name: folder}) {
		switch {
		case err != nil:
			return nil, err
		case part.Name == marker.Name || Ignorable(part.Name) != "" || !pattern.MatchString(strings.TrimPrefix(part.Name, folder)):
			continue
		case part.Created.After(marker.Created):
			return nil, fault.Permanentf("part %s is newer than its marker, so the set may be incomplete; upload the marker again once every part is there", part.URL())
		case len(parts) == MaxParts:
			return nil, fault.Permanentf("more than %d files match %q beside the marker", MaxParts, glob)
		}
		parts = append(parts, part)
	}
	if parts == nil {
		return nil, fault.Permanentf("no file matches %q beside the marker", glob)
	}
	return parts, nil
}

// Files offers the pinned generations of objects to an engine.
func Files(store blob.Store, objects []blob.Object) []engine.File {
	files := make([]engine.File, len(objects))
	for i, object := range objects {
		files[i] = engine.File{Name: object.Name, Size: object.Size, Open: func(ctx context.Context) (io.ReadCloser, error) {
			r, err := store.Open(ctx, object.Ref)
			return r, ExplainGone(object.Ref, err)
		}}
	}
	return files
}

// ExplainGone rewords the error for a missing object, and passes others on.
func ExplainGone(ref blob.Ref, err error) error {
	switch {
	case !errors.Is(err, blob.ErrNotFound):
		return err
	case ref.Generation == 0:
		return fault.Permanentf("%s does not exist", ref.URL())
	}
	return fault.Permanentf("generation %d of %s no longer exists: it was overwritten or deleted before it was loaded (bucket versioning keeps such files)", ref.Generation, ref.URL())
}
