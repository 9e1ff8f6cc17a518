package folder

import "io/fs"

// stamp is what the file system says of a file. No write leaves it the same.
type stamp struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"mtime"`
	// Changed, unlike Modified, cannot be set back, so it is when the file
	// arrived. It also moves on chmod.
	Changed int64  `json:"ctime"`
	Inode   uint64 `json:"inode"`
}

func stampOf(info fs.FileInfo) stamp {
	changed, inode := identity(info)
	return stamp{info.Size(), info.ModTime().UnixNano(), changed, inode}
}

// sameButForChanged reports whether only the file's mode or owner need differ.
func (s stamp) sameButForChanged(other stamp) bool {
	other.Changed = s.Changed
	return s == other
}

// writing is what is known of whether a process has a file open for writing.
type writing int

const (
	writingUnknown writing = iota
	writingYes
	writingNo
)
