package writer

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/pace"
)

// verdict sums up a call.
type verdict struct {
	pace.Outcome
	// err is the gravest of the failures, classed, or nil if every entry was written.
	err error
}

func (c *call) verdict() verdict {
	var counts [codes.Unauthenticated + 2]int
	for _, r := range c.results {
		counts[r]++
	}
	v := verdict{Outcome: pace.Outcome{Written: counts[written]}}
	for r, count := range counts {
		var err error
		switch r := result(r); {
		case count == 0 || r == written:
			continue
		case r == unanswered:
			s := status.Convert(c.err)
			v.TimedOut = s.Code() == codes.DeadlineExceeded
			err = classify(s.Code(), s.Message(), true)
		default:
			err = classify(r.code(), c.entryErrors[r.code()], false)
		}
		if fault.ClassOf(err) == fault.ClassOverload {
			v.Refused += count
		}
		if v.err == nil || fault.ClassOf(v.err) == fault.ClassOverload || fault.ClassOf(err) == fault.ClassPermanent {
			v.err = err
		}
	}
	return v
}

// classify turns the status of a whole call, or of an entry, into a classed error.
func classify(code codes.Code, message string, whole bool) error {
	err := describe(code, message, whole)
	switch code {
	case codes.ResourceExhausted:
		if strings.Contains(message, "larger than max") {
			return fault.Permanent(err) // gRPC's size limit shares the code
		}
		return fault.Overload(err)
	case codes.NotFound, codes.PermissionDenied, codes.InvalidArgument, codes.FailedPrecondition, codes.OutOfRange, codes.Unimplemented:
		return fault.Permanent(err)
	}
	return err
}

// describe passes on the server's words only where they are about the table or
// the connection. Elsewhere they may quote the data, and errors reach logs.
func describe(code codes.Code, message string, whole bool) error {
	switch code {
	case codes.NotFound, codes.PermissionDenied, codes.Unauthenticated, codes.FailedPrecondition,
		codes.ResourceExhausted, codes.Unavailable, codes.DeadlineExceeded:
		if whole {
			return fmt.Errorf("%s: %s", code, message)
		}
	}
	message = strings.ToLower(message)
	for _, subject := range []string{"family", "timestamp", "app profile", "row key", "qualifier"} {
		if strings.Contains(message, subject) {
			return fmt.Errorf("%s: Bigtable rejected a row's %s", code, subject)
		}
	}
	return errors.New(code.String())
}
