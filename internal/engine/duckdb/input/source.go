package input

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/fault"
)

// maxZstdWindow is what the zstd command itself accepts without a flag.
const maxZstdWindow = 128 << 20

// source is a file's decompressed bytes. Its errors are classed, and they stick.
type source struct {
	*bufio.Reader
	name    string
	closers []func()
}

// openSource goes by a file's first bytes, not its name: an object stored with
// Content-Encoding gzip arrives compressed under a plain name.
func openSource(ctx context.Context, file engine.File, budget *int64) (*source, error) {
	body, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	stored := &guard{ctx: ctx, r: body, blame: func(err error) error { return fmt.Errorf("read %s: %w", file.Name, err) }}
	s := &source{Reader: bufio.NewReaderSize(stored, 32<<10), name: file.Name, closers: []func(){func() { _ = body.Close() }}}

	damaged := func(err error) error {
		if stored.err != nil && !atEnd(stored.err) {
			return stored.err // the download failed, not the file
		}
		return fault.Permanentf("%s is truncated or damaged: decompress: %w", file.Name, err)
	}
	// A .gz object may be compressed once more by its Content-Encoding.
	for range 2 {
		var plain io.Reader
		switch {
		case s.startsWith("\x1f\x8b"):
			plain, err = gzip.NewReader(s.Reader)
		case s.startsWith("\x28\xb5\x2f\xfd"), s.startsWith("\x50\x2a\x4d\x18"): // pzstd opens with a skippable frame
			var z *zstd.Decoder
			if z, err = zstd.NewReader(s.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow)); err == nil {
				plain, s.closers = z, append(s.closers, z.Close)
			}
		default:
			return s, nil
		}
		if err != nil {
			s.close()
			return nil, damaged(err)
		}
		s.Reader = bufio.NewReader(&metered{&guard{ctx: ctx, r: plain, blame: damaged}, budget, file.Name})
	}
	return s, nil
}

func (s *source) startsWith(magic string) bool {
	start, _ := s.Peek(len(magic))
	return string(start) == magic
}

func (s *source) isEmpty() bool {
	start, _ := s.Peek(1)
	return len(start) == 0
}

// failure says why an empty source is empty, unless the file simply is.
func (s *source) failure() error {
	if _, err := s.Peek(1); !atEnd(err) {
		return err
	}
	return nil
}

func (s *source) close() {
	for _, closer := range s.closers {
		closer()
	}
}

// guard stops at a cancelled context, and explains and remembers a reader's first error.
type guard struct {
	ctx   context.Context
	r     io.Reader
	blame func(error) error
	err   error
}

func (g *guard) Read(p []byte) (n int, _ error) {
	if g.err == nil {
		g.err = g.ctx.Err()
	}
	if g.err != nil {
		return 0, g.err
	}
	if n, g.err = g.r.Read(p); g.err != nil && !atEnd(g.err) {
		g.err = cmp.Or(g.ctx.Err(), g.blame(g.err))
	}
	return n, g.err
}

// metered refuses a decompression bomb, even one whose rows take no disk.
type metered struct {
	r    io.Reader
	left *int64
	name string
}

func (m *metered) Read(p []byte) (int, error) {
	n, err := m.r.Read(p)
	if *m.left -= int64(n); *m.left < 0 {
		return 0, fault.Permanentf("%s decompresses to more than the job's scratch disk: split the upload, or raise the worker's --scratch-limit", m.name)
	}
	return n, err
}

// atEnd tells the end of a file from a failure, such as a dropped connection, that wraps io.EOF.
func atEnd(err error) bool { return err == io.EOF } //nolint:errorlint // see above
