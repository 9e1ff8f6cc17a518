package main

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"

	_ "github.com/duckdb/duckdb-go/v2" // writes Parquet
	"github.com/klauspost/compress/gzip"
)

// format is how a file's name ends.
type format string

const (
	plainCSV  format = ".csv"
	quotedCSV format = ".quoted.csv"
	gzipCSV   format = ".csv.gz"
	tsv       format = ".tsv"
	jsonLines format = ".jsonl"
	parquet   format = ".parquet"
)

// checksumSuffix names the file that holds another's CRC32C. It is written
// last, so it also shows that the other is whole.
const checksumSuffix = ".crc32c"

// file is a generated upload.
type file struct {
	shape   *shape
	rows    int
	format  format
	churned bool
}

func six(rows int, as format) file { return file{shape: sixColumns, rows: rows, format: as} }

func (f file) name() string {
	name := fmt.Sprintf("%s-%d", f.shape.name, f.rows)
	if f.churned {
		name += "-churned"
	}
	return name + string(f.format)
}

// generate makes the file in dir, unless it is there.
func (f file) generate(ctx context.Context, dir string) error {
	path := filepath.Join(dir, f.name())
	if _, err := os.Stat(path + checksumSuffix); err == nil {
		return nil
	}
	write := f.writeText
	if f.format == parquet {
		write = f.writeParquet
	}
	if err := write(ctx, path); err != nil {
		return fmt.Errorf("generate %s: %w", f.name(), err)
	}
	written, err := os.Open(path)
	if err != nil {
		return err
	}
	defer written.Close()
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	if _, err := io.Copy(sum, written); err != nil {
		return err
	}
	// The kernel must not be flushing this file during a measurement.
	if err := written.Sync(); err != nil {
		return err
	}
	return os.WriteFile(path+checksumSuffix, base64.StdEncoding.AppendEncode(nil, sum.Sum(nil)), 0o644)
}

func (f file) writeText(ctx context.Context, path string) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	if f.format != gzipCSV {
		return errors.Join(f.writeLines(ctx, out), out.Close())
	}
	packed := gzip.NewWriter(out)
	return errors.Join(f.writeLines(ctx, packed), packed.Close(), out.Close())
}

func (f file) writeLines(ctx context.Context, w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<20) // it keeps its first error for Flush
	columns, glue := f.shape.columns, f.glue()
	if f.format != jsonLines {
		for i, c := range columns {
			_, _ = out.WriteString(glue[i] + c.name)
		}
		_, _ = out.WriteString(glue[len(columns)])
	}
	var line []byte
	for row := 0; row < f.rows && ctx.Err() == nil; row++ {
		bits, values := seeds(uint64(row), f.churned)
		line = line[:0]
		for i, c := range columns {
			line = c.append(append(line, glue[i]...), bits)
			bits = mix(values + uint64(i))
		}
		_, _ = out.Write(append(line, glue[len(columns)]...))
	}
	return errors.Join(out.Flush(), ctx.Err())
}

// glue returns the text before each value of a line, and after the last.
func (f file) glue() []string {
	const hole = "\x00"
	var fields []string
	for _, c := range f.shape.columns {
		field := hole
		if f.format == quotedCSV || f.format == jsonLines && !c.number {
			field = `"` + hole + `"`
		}
		if f.format == jsonLines {
			field = `"` + c.name + `":` + field
		}
		fields = append(fields, field)
	}
	line := strings.Join(fields, ",")
	switch f.format {
	case tsv:
		line = strings.Join(fields, "\t")
	case jsonLines:
		line = "{" + line + "}"
	case quotedCSV:
		line += "\r"
	}
	return strings.Split(line+"\n", hole)
}

// writeParquet converts the CSV form, so numbers and times get their own types.
func (f file) writeParquet(ctx context.Context, path string) error {
	dir := filepath.Dir(path)
	f.format = plainCSV
	if err := f.generate(ctx, dir); err != nil {
		return err
	}
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false&autoload_known_extensions=false")
	if err != nil {
		return err
	}
	defer db.Close()
	literal := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
	_, err = db.ExecContext(ctx, fmt.Sprintf("COPY (FROM read_csv(%s, auto_type_candidates = ['BIGINT', 'TIMESTAMP'])) TO %s (FORMAT parquet)",
		literal(filepath.Join(dir, f.name())), literal(path)))
	return err
}
