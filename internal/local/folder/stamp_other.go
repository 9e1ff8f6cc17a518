//go:build !linux && !darwin

package folder

import (
	"io/fs"
	"os"
)

func identity(info fs.FileInfo) (changed int64, inode uint64) { return info.ModTime().UnixNano(), 0 }

func beingWritten(*os.File) writing { return writingUnknown }
