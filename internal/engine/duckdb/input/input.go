// Package input copies an upload's files to scratch as one table.
//
// Parquet is copied as it is. Text is split and checked here, as it arrives,
// and not by DuckDB's readers: they check only the rows and columns that a
// query touches, count records where users need lines, and take mixed line
// ends only in a mode that also lets ragged lines through.
package input

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/scratch"
)

// Upload is a request's files in scratch. It has Rows or Parquet, never both.
type Upload struct {
	// Parts are the files, in the order of their rows.
	Parts []Part
	// Columns describe Rows.
	Columns []Column
	// Rows holds the good rows of text files.
	Rows *Rows
	// Parquet lists the path of each part.
	Parquet []string
	// Shapeless is set when the files have no rows and name no columns.
	Shapeless bool

	dir    *scratch.Dir
	paths  []string
	stream *stream
}

// Part is one file of an upload.
type Part struct {
	Name string
	// Rows counts its good rows. Load leaves it 0 for Parquet.
	Rows int64
}

// Column is a column of a text upload.
type Column struct {
	Name string
	// Type is the declared type. Each value is text that SQL casts to it
	// exactly, except that a timestamp is a count of microseconds since 1970.
	Type config.ColumnType
}

// Load reads every file to its end and passes the bad rows to req.Reject. It
// keeps its own files in folder, within req.Scratch. Mentioned are the words of
// the pipeline's SQL, which help to find a header.
func Load(ctx context.Context, req engine.Request, folder string, mentioned []string) (*Upload, error) {
	l := newLoader(req, folder, mentioned)
	return l.result(l.loadAll(ctx))
}

// Close deletes the upload's files and gives their space back.
func (u *Upload) Close() {
	if u.stream != nil {
		u.stream.stop()
	}
	if u.Rows != nil {
		_ = u.Rows.file.Close()
	}
	for _, p := range u.paths {
		if info, err := os.Stat(p); err == nil && os.Remove(p) == nil {
			_ = u.dir.Spend(-info.Size())
		}
	}
	u.paths = nil
}

type loader struct {
	req    engine.Request
	folder string
	upload *Upload
	names  *names
	// budget is how many more bytes the files may hold, once decompressed.
	budget int64
	// keep takes each good row of a text file.
	keep func(line int64, values [][]byte) error
	// onHeader, if set, is called once a header has given the columns.
	onHeader func() error

	file    string // the one being read
	columns columns
	// shaped names the file whose header gave the columns.
	shaped string
	// keyed is set once a JSON file has been read. Its columns are not fixed.
	keyed bool
	// blank names a file that lacked a header, being empty.
	blank string
}

func newLoader(req engine.Request, folder string, mentioned []string) *loader {
	return &loader{
		req:    req,
		folder: folder,
		upload: &Upload{dir: req.Scratch},
		names:  newNames(req.Pipeline, mentioned),
		budget: req.Scratch.Left(),
	}
}

func (l *loader) loadAll(ctx context.Context) error {
	for _, file := range l.req.Files {
		if err := l.load(ctx, file); err != nil {
			return err
		}
	}
	return l.finish()
}

// result returns the upload, or after an error deletes it.
func (l *loader) result(err error) (*Upload, error) {
	if err != nil {
		l.upload.Close()
		return nil, err
	}
	return l.upload, nil
}

func (l *loader) load(ctx context.Context, file engine.File) error {
	l.file = file.Name
	src, err := openSource(ctx, file, &l.budget)
	if err != nil {
		return err
	}
	defer src.close()

	format, err := formatOf(file.Name, l.req.Pipeline.Input.Format, src)
	if err != nil {
		return err
	}
	if format == config.FormatParquet {
		return l.copyParquet(src)
	}
	text, err := newText(src, l.req.Pipeline.Input.Charset)
	if err != nil {
		return err
	}
	if err := l.startRows(); err != nil {
		return err
	}
	before := l.upload.Rows.count
	if format == config.FormatJSON || format == config.FormatJSONL {
		err = l.readJSON(text, format)
	} else {
		err = l.readDelimited(text, format)
	}
	if rows := l.upload.Rows.count - before; rows > 0 {
		l.upload.Parts = append(l.upload.Parts, Part{file.Name, rows})
	}
	return err
}

func formatOf(name string, declared config.Format, src *source) (config.Format, error) {
	if src.startsWith("PK\x03\x04") {
		return "", fault.Permanentf("%s is a ZIP archive or an Excel workbook; upload CSV, compressed with gzip if at all", name)
	}
	if declared != "" {
		return declared, nil
	}
	base := strings.ToLower(name)
	for _, suffix := range []string{".gz", ".gzip", ".zst", ".zstd"} {
		base = strings.TrimSuffix(base, suffix)
	}
	switch path.Ext(base) {
	case ".csv", ".txt":
		return config.FormatCSV, nil
	case ".tsv", ".tab":
		return config.FormatTSV, nil
	case ".jsonl", ".ndjson":
		return config.FormatJSONL, nil
	case ".json":
		return config.FormatJSON, nil
	case ".parquet", ".pq":
		return config.FormatParquet, nil
	}
	return "", fault.Permanentf("the name of %s does not give its format; set input.format to csv, tsv, jsonl, json or parquet", name)
}

func (l *loader) create(name string) (*scratch.File, string, error) {
	name = path.Join(l.folder, name)
	file, err := l.req.Scratch.Create(name)
	if err != nil {
		return nil, "", err
	}
	full := l.req.Scratch.Path(name)
	l.upload.paths = append(l.upload.paths, full)
	return file, full, nil
}

func (l *loader) startRows() error {
	if l.upload.Rows != nil {
		return nil
	}
	file, _, err := l.create("rows")
	if err == nil {
		l.upload.Rows = &Rows{file: file}
		l.keep = l.upload.Rows.add
	}
	return err
}

func (l *loader) copyParquet(src *source) error {
	if src.isEmpty() {
		l.blank = l.file
		return src.failure()
	}
	file, full, err := l.create(fmt.Sprintf("part-%d.parquet", len(l.upload.Parquet)))
	if err != nil {
		return err
	}
	if _, err := io.Copy(file, src); err != nil {
		_ = file.Close()
		return err
	}
	l.upload.Parquet = append(l.upload.Parquet, full)
	l.upload.Parts = append(l.upload.Parts, Part{Name: l.file})
	return file.Close()
}

func (l *loader) finish() error {
	u := l.upload
	switch {
	case u.Parquet != nil && u.Rows != nil:
		return fault.Permanentf("the parts mix Parquet with text files; narrow input.files to one format")
	case u.Parquet != nil:
		return nil
	case l.shaped == "" && !l.keyed && len(l.req.Files) == 1:
		return fault.Permanentf("%s is empty; a file with no rows must still name its columns", l.blank)
	}
	if err := l.startRows(); err != nil {
		return err
	}
	u.Shapeless = len(l.columns.list) == 0
	l.names.respell(l.columns.list)
	if l.shaped == "" {
		// JSON may leave out a key that is always null.
		for _, name := range l.names.optional(u.Shapeless) {
			if _, ok := l.columns.find(name); !ok {
				l.columns.add(Column{name, l.names.typeOf(name)})
			}
		}
	}
	u.Columns = l.columns.list
	return u.Rows.flush()
}

// reject reports a row of the current file.
func (l *loader) reject(line int64, row []byte, cause string) error {
	const most = 200
	return l.req.Reject(engine.BadRow{File: l.file, Line: line, Cause: cause,
		Text: strings.ToValidUTF8(string(row[:min(len(row), most)]), "\uFFFD")})
}

// errorAt refuses the current file.
func (l *loader) errorAt(line int64, format string, args ...any) error {
	return fault.Permanentf("%s, line %d: %s", l.file, line, fmt.Sprintf(format, args...))
}
