package folder

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func identity(info fs.FileInfo) (changed int64, inode uint64) {
	stat := info.Sys().(*syscall.Stat_t)
	return stat.Ctim.Nano(), stat.Ino
}

// beingWritten asks for a read lease, which Linux refuses while there is a
// writer. Only a file's owner may ask, and not on every file system.
func beingWritten(f *os.File) writing {
	switch _, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK); {
	case err == nil:
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
		return writingNo
	case errors.Is(err, unix.EAGAIN):
		return writingYes
	}
	return writingUnknown
}
