package bigquery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	bq "google.golang.org/api/bigquery/v2"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb"
	"github.com/jaguchi/jaguchi/internal/scratch"
)

// uploadNote is stored beside the Parquet file, and after it. It holds what a
// later attempt would otherwise have to read the upload again to learn.
type uploadNote struct {
	Columns []string        `json:"columns"`
	Rejects []engine.BadRow `json:"rejects"`
}

// uploadFiles are a job's objects under state.files.
type uploadFiles struct {
	store         blob.Store
	parquet, note blob.Ref
}

func (e *Engine) uploadFiles(id string) (uploadFiles, error) {
	root, err := blob.ParseURL(e.config.State.Files)
	if err != nil {
		return uploadFiles{}, err
	}
	store, err := e.clients.Store()
	return uploadFiles{store, root.Join("staging/" + id + ".parquet"), root.Join("staging/" + id + ".v1.json")}, err
}

// shareUpload defines the table `upload` for a query. The file behind it is
// written once a round, since a running query may be reading it.
func (a *attempt) shareUpload(ctx context.Context) (uploadNote, map[string]bq.ExternalDataConfiguration, error) {
	files, err := a.uploadFiles(a.job.ID)
	if err != nil {
		return uploadNote{}, nil, err
	}
	note, err := files.load(ctx)
	if errors.Is(err, blob.ErrNotFound) {
		note, err = files.save(ctx, a.job.Request)
	} else {
		for i := 0; err == nil && i < len(note.Rejects); i++ {
			err = a.job.Reject(note.Rejects[i])
		}
	}
	return note, map[string]bq.ExternalDataConfiguration{"upload": {
		SourceFormat:       "PARQUET",
		SourceUris:         []string{files.parquet.URL()},
		DecimalTargetTypes: []string{"NUMERIC", "BIGNUMERIC"},
		ParquetOptions:     &bq.ParquetOptions{EnableListInference: true, EnumAsString: true},
	}}, err
}

func (f uploadFiles) load(ctx context.Context) (note uploadNote, err error) {
	if _, err := f.store.Stat(ctx, f.parquet); err != nil {
		return note, err
	}
	r, err := f.store.Open(ctx, f.note)
	if err != nil {
		return note, err
	}
	defer r.Close()
	if err := json.NewDecoder(r).Decode(&note); err != nil {
		return note, fmt.Errorf("read %s: %w", f.note.URL(), err)
	}
	return note, nil
}

func (f uploadFiles) save(ctx context.Context, req engine.Request) (note uploadNote, err error) {
	reject := req.Reject
	req.Reject = func(row engine.BadRow) error {
		note.Rejects = append(note.Rejects, row)
		return reject(row)
	}
	path := req.Scratch.Path("staged.parquet")
	fields, err := duckdb.WriteParquet(ctx, req, path)
	if err != nil {
		return note, err
	}
	for _, field := range fields {
		note.Columns = append(note.Columns, field.Name)
	}
	file, err := os.Open(path)
	if err != nil {
		return note, err
	}
	defer discard(file, req.Scratch)
	err = f.store.Put(ctx, f.parquet, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
	if err != nil {
		return note, err
	}
	return note, f.store.Put(ctx, f.note, func(w io.Writer) error { return json.NewEncoder(w).Encode(note) })
}

// discard gives a scratch file's space back, for the rows that the job has yet to read.
func discard(file *os.File, dir *scratch.Dir) {
	info, err := file.Stat()
	if errors.Join(err, file.Close(), os.Remove(file.Name())) == nil {
		_ = dir.Spend(-info.Size())
	}
}

func (e *Engine) removeUpload(ctx context.Context, id string) error {
	files, err := e.uploadFiles(id)
	if err != nil {
		return err
	}
	return errors.Join(files.store.Delete(ctx, files.note), files.store.Delete(ctx, files.parquet))
}
