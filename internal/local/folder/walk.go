package folder

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"
)

// temporary matches the names that editors, browsers and copying tools use for
// their own purposes, or until a file is whole.
var temporary = regexp.MustCompile(`(?is)^(\..*|~\$.*|.*~|#.*#|thumbs\.db|desktop\.ini|.*\.(part|partial|filepart|crdownload|download|tmp|swp))$`)

// listing is one look at the buckets.
type listing struct {
	files map[string]stamp
	// unreadable folders may still hold their files.
	unreadable []string
}

func (l listing) lacks(file string) bool {
	for _, dir := range l.unreadable {
		if strings.HasPrefix(file, dir+"/") {
			return false
		}
	}
	_, ok := l.files[file]
	return !ok
}

func (f *Folder) walk(buckets *os.Root) (listing, error) {
	found := listing{files: map[string]stamp{}}
	err := fs.WalkDir(buckets.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == ".":
			return err
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			f.ignore(name, err.Error())
			found.unreadable = append(found.unreadable, name)
		case temporary.MatchString(path.Base(name)) || f.isState(name+"/"):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir():
			if stamp, ok := f.inspect(buckets, name); ok {
				found.files[name] = stamp
			}
		}
		return nil
	})
	return found, err
}

func (f *Folder) inspect(buckets *os.Root, name string) (stamp, bool) {
	switch info, err := buckets.Stat(name); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		f.ignore(name, err.Error())
	case !info.Mode().IsRegular():
		f.ignore(name, "it is not a regular file")
	case !utf8.ValidString(name):
		f.ignore(name, "its name is not UTF-8")
	case !strings.Contains(name, "/"):
		f.ignore(name, "it is in no bucket; put it under buckets/BUCKET/")
	default:
		return stampOf(info), true
	}
	return stamp{}, false
}

// ignore says once why a file is not an upload.
func (f *Folder) ignore(name, why string) {
	if !f.ignored[name] {
		f.ignored[name] = true
		f.log.Warn("ignoring a local file", "path", path.Join(bucketsDir, name), "reason", why)
	}
}
