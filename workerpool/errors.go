package workerpool

import "time"

// Permanent marks a handler's error as one that no retry would mend. The
// message goes to Options.OnPermanent. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// RetryAfter asks for the message to be held this long and then nacked. It is
// for "not now" rather than failure, so no warning is logged. The reason may be
// nil.
func RetryAfter(wait time.Duration, reason error) error {
	return retryError{wait, reason}
}

type retryError struct {
	wait   time.Duration
	reason error
}

func (e retryError) Error() string {
	text := "retry after " + e.wait.String()
	if e.reason != nil {
		text += ": " + e.reason.Error()
	}
	return text
}

func (e retryError) Unwrap() error { return e.reason }
