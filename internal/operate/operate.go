// Package operate is what the engineer on call can see and do. The command line
// and the dashboard both go through it.
package operate

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

// ErrRefused marks a request that makes no sense for its target, as opposed to one that failed.
var ErrRefused = errors.New("refused")

// ErrUnknownName marks the refusal of a pipeline or pool that the settings lack.
var ErrUnknownName = errors.New("unknown name")

// callsAtOnce hides the round trips of work on many jobs.
const callsAtOnce = 16

type refusal struct{ error }

func (refusal) Is(target error) bool { return target == ErrRefused }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

type unknownName struct{ error }

func (unknownName) Is(target error) bool { return target == ErrRefused || target == ErrUnknownName }

func refuseName(format string, args ...any) error { return unknownName{fmt.Errorf(format, args...)} }

// Operator acts on one deployment. It is safe for concurrent use.
type Operator struct {
	Config  *config.Config
	Clients *cloud.Clients
	Ledger  *ledger.Ledger
}

// New returns an Operator. It makes no call.
func New(cfg *config.Config, clients *cloud.Clients) (*Operator, error) {
	l, err := ledger.Open(clients, cfg.State)
	return &Operator{cfg, clients, l}, err
}

func names[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }
