package input

import (
	"bytes"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/jaguchi/jaguchi/internal/fault"
)

// MaxLineBytes bounds a line, a CSV record with its quoted newlines, and a JSON object.
const MaxLineBytes = 32 << 20

// windowBytes is the least that text holds at once, and what a header is sought in.
const windowBytes = 256 << 10

const bom = "\uFEFF"

// text is a window that slides over a file's UTF-8 and counts its lines. A
// line ends at LF, CRLF or CR.
type text struct {
	r    io.Reader
	name string
	// charset is what the file was decoded from, or "" if it was UTF-8 already.
	charset string

	buf  []byte
	pos  int   // the start of what is unread
	line int64 // the line that pos is on
	done bool  // buf reaches the end of the file
	// No LF lies in buf[searched:lf], and no CR in buf[searched:cr]. A file that
	// lacks one of them is thus not searched for it again on every line.
	searched, lf, cr int
}

func newText(src *source, charset string) (*text, error) {
	t := &text{r: src, name: src.name, line: 1, buf: make([]byte, 0, windowBytes)}
	var decoder transform.Transformer = transform.Nop
	switch {
	case src.startsWith(bom):
		_, _ = src.Discard(len(bom))
	case src.startsWith("\xff\xfe"), src.startsWith("\xfe\xff"):
		t.charset = "UTF-16"
	case charset != "":
		encoding, err := htmlindex.Get(charset)
		if err != nil {
			return nil, fault.Permanentf("input.charset %q is unknown", charset)
		}
		if encoding != unicode.UTF8 {
			t.charset, decoder = charset, encoding.NewDecoder()
		}
	}
	if t.charset != "" {
		t.r = transform.NewReader(src, unicode.BOMOverride(decoder))
	}
	return t, t.fill()
}

// rest returns the unread part of the window.
func (t *text) rest() []byte { return t.buf[t.pos:] }

// atLimit reports that the window may not grow.
func (t *text) atLimit() bool { return len(t.rest()) > MaxLineBytes }

// fill slides the window up to pos and reads more. Slices of it become stale.
func (t *text) fill() error {
	if t.atLimit() {
		return fault.Permanentf("%s, line %d: the row is longer than the limit of %d MiB", t.name, t.line, MaxLineBytes>>20)
	}
	rest := t.rest()
	if len(rest) > cap(t.buf)/2 && cap(t.buf) <= MaxLineBytes {
		t.buf = make([]byte, 0, min(4*cap(t.buf), MaxLineBytes+windowBytes))
	}
	t.buf, t.pos = append(t.buf[:0], rest...), 0
	t.searched, t.lf, t.cr = 0, -1, -1
	for len(t.buf) < cap(t.buf) && !t.done {
		n, err := t.r.Read(t.buf[len(t.buf):cap(t.buf)])
		t.buf, t.done = t.buf[:len(t.buf)+n], atEnd(err)
		if err != nil && !t.done {
			return err
		}
	}
	return nil
}

// lineEnd finds where the line that holds buf[from] ends, and where the next
// one starts. It fails if the window is too short to tell.
func (t *text) lineEnd(from int) (end, next int, ok bool) {
	if from < t.searched {
		t.lf, t.cr = t.back(from, t.lf, '\n'), t.back(from, t.cr, '\r')
	}
	t.searched = from
	if t.lf < from {
		t.lf = t.index(from, '\n')
	}
	if t.cr < from {
		t.cr = t.index(from, '\r')
	}
	end = min(t.lf, t.cr)
	if t.lf == t.cr+1 {
		return end, min(end+2, len(t.buf)), t.lf < len(t.buf) || t.done
	}
	return end, min(end+1, len(t.buf)), end < len(t.buf) || t.done
}

// index returns the place of the first c from buf[from] on, or the window's length.
func (t *text) index(from int, c byte) int {
	if i := bytes.IndexByte(t.buf[from:], c); i >= 0 {
		return from + i
	}
	return len(t.buf)
}

// back corrects found, the first c since searched, for a search that starts earlier.
func (t *text) back(from, found int, c byte) int {
	if i := bytes.IndexByte(t.buf[from:t.searched], c); i >= 0 {
		return from + i
	}
	return found
}

// nextLine reads a line without its end. It returns io.EOF after the last.
func (t *text) nextLine() ([]byte, error) {
	for {
		if t.done && t.pos == len(t.buf) {
			return nil, io.EOF
		}
		if end, next, ok := t.lineEnd(t.pos); ok {
			line := t.buf[t.pos:end]
			t.pos, t.line = next, t.line+1
			return line, nil
		}
		if err := t.fill(); err != nil {
			return nil, err
		}
	}
}

// skip reads n bytes, which must not end between a CR and its LF.
func (t *text) skip(n int) {
	t.line += countLines(t.rest()[:n])
	t.pos += n
}

func countLines(b []byte) int64 {
	n := bytes.Count(b, []byte("\n"))
	if cr := bytes.Count(b, []byte("\r")); cr > 0 {
		n += cr - bytes.Count(b, []byte("\r\n"))
	}
	return int64(n)
}

// misencoded says why a row is not text, or returns "".
func (t *text) misencoded(row []byte) string {
	switch {
	case t.charset == "" && !utf8.Valid(row):
		return "the text is not UTF-8; set input.charset to the file's encoding, such as shift_jis or windows-1252"
	case t.charset != "" && bytes.Contains(row, []byte("\uFFFD")): // all that a decoder says of bad bytes
		return "the text is not valid " + t.charset + "; check input.charset"
	}
	return ""
}

// isBlank reports whether b has only spaces, control characters (such as the
// Ctrl-Z that ends a DOS file) and byte order marks.
func isBlank(b []byte) bool {
	for i, c := range b {
		if c > ' ' {
			return c == bom[0] && string(b[i:]) == bom
		}
	}
	return true
}
