package fault

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestOutermostMarkDecides(t *testing.T) {
	for err, want := range map[error]Class{
		io.EOF: ClassTransient,
		fmt.Errorf("read: %w", Permanent(io.EOF)):       ClassPermanent,
		errors.Join(io.ErrNoProgress, Overload(io.EOF)): ClassOverload,
		Permanentf("gave up: %w", Overload(io.EOF)):     ClassPermanent,
	} {
		if got := ClassOf(err); got != want || !errors.Is(err, io.EOF) {
			t.Errorf("%v is %s, want %s with its cause kept", err, got, want)
		}
	}
	if Permanent(nil) != nil || Overload(nil) != nil {
		t.Error("marking made an error out of none")
	}
}
