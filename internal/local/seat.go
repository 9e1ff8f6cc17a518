package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/jaguchi/jaguchi/internal/local/atomicfile"
)

// Processes agree on a host through three file locks, which die with their holders.
const (
	// hostLock is the host's, for as long as it may touch the journals.
	hostLock = "host.lock"
	// guestLock is shared by everyone attached, so that the host can wait for them.
	guestLock = "guests.lock"
	// doorLock is held while taking either of those. Whoever becomes the host
	// removes the last host's noticeFile before letting go, so nobody reads a stale one.
	doorLock = "door.lock"

	noticeFile    = "host.json"
	noticeVersion = 1
)

const (
	lockPoll = 10 * time.Millisecond
	// turnWait is how long a command waits for another to finish, before it
	// attaches and so obliges that one to stay.
	turnWait = 2 * time.Second
	// hostWait bounds the wait for a host to start, or to make way for a resident.
	hostWait = 30 * time.Second
	// linger is how long a host that is told to stop waits for its guests.
	linger = 2 * time.Second
)

// ErrRunning means that a resident cannot host, because another process does.
var ErrRunning = errors.New("already running")

// notice is what a host tells other processes.
type notice struct {
	Version  int    `json:"version"`
	PID      int    `json:"pid"`
	Resident bool   `json:"resident"`
	PubSub   string `json:"pubsub"`
	Bigtable string `json:"bigtable"`
}

// seat is a process's place, as the host or as one of its guests.
type seat struct {
	state *os.Root
	log   *slog.Logger
	lock  *flock.Flock
	// host is the process that a guest is attached to, and nil for the host itself.
	host *notice
}

func takeSeat(ctx context.Context, state *os.Root, resident bool, log *slog.Logger) (*seat, error) {
	s := &seat{state: state, log: log}
	told := false
	for start := time.Now(); ; {
		waited := time.Since(start)
		other, err := s.try(ctx, func(n *notice) bool { return !resident && (n.Resident || waited >= turnWait) })
		switch {
		case err != nil:
			return nil, err
		case s.lock != nil:
			return s, nil
		case other != nil && (other.Resident || waited > hostWait):
			return nil, fmt.Errorf("another jaguchi (process %d) is %w on %s; stop it first", other.PID, ErrRunning, state.Name())
		case waited > hostWait:
			return nil, fmt.Errorf("another jaguchi holds %s, and has not started serving after %s", s.newLock(hostLock).Path(), hostWait)
		case waited > turnWait && !told:
			told = true
			log.Info("waiting for another jaguchi command in this project")
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

func (s *seat) newLock(name string) *flock.Flock {
	return flock.New(filepath.Join(s.state.Name(), name))
}

func (s *seat) enter(ctx context.Context) (*flock.Flock, error) {
	door := s.newLock(doorLock)
	_, err := door.TryLockContext(ctx, lockPoll)
	return door, err
}

// try becomes the host if there is none, or else a guest if attach agrees. It
// returns the notice of the host that it found, if that has one up.
func (s *seat) try(ctx context.Context, attach func(*notice) bool) (*notice, error) {
	door, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer door.Close()

	lock := s.newLock(hostLock)
	if free, err := lock.TryLock(); err != nil {
		return nil, err
	} else if free {
		// A dead host's guests keep their lock on a file that no longer counts.
		_ = s.state.Remove(guestLock)
		if err := s.state.RemoveAll(noticeFile); err != nil {
			return nil, errors.Join(err, lock.Close())
		}
		s.lock = lock
		return nil, nil
	}

	host, err := s.readNotice()
	if host == nil || !attach(host) {
		return host, err
	}
	lock = s.newLock(guestLock)
	if _, err := lock.TryRLockContext(ctx, lockPoll); err != nil {
		return nil, err
	}
	s.lock, s.host = lock, host
	return host, nil
}

func (s *seat) readNotice() (*notice, error) {
	data, err := s.state.ReadFile(noticeFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var n notice
	if json.Unmarshal(data, &n) != nil || n.Version != noticeVersion {
		return nil, fmt.Errorf("another version of jaguchi is %w on %s; stop it first", ErrRunning, s.state.Name())
	}
	return &n, nil
}

// announce lets other processes attach.
func (s *seat) announce(n notice) error {
	data, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(s.state, noticeFile, data)
}

// withdraw takes the notice down once no guest is left, or sooner if hurried.
func (s *seat) withdraw(hurried func() bool) error {
	for start, told := time.Now(), false; ; time.Sleep(lockPoll) {
		if done, err := s.tryWithdraw(hurried() && time.Since(start) > linger); done || err != nil {
			return err
		}
		if !told && time.Since(start) > 2*linger {
			told = true
			s.log.Info("finished; still serving other jaguchi commands in this project")
		}
	}
}

func (s *seat) tryWithdraw(force bool) (bool, error) {
	door, err := s.enter(context.Background())
	if err != nil {
		return false, err
	}
	defer door.Close()
	guests := s.newLock(guestLock)
	defer guests.Close()
	if alone, err := guests.TryLock(); err != nil || !alone && !force {
		return false, err
	}
	return true, s.state.RemoveAll(noticeFile)
}
