// Package fault classes errors by what a job should do about them. An error is
// classed once, by the code that knows the service it came from.
package fault

import (
	"errors"
	"fmt"
)

// Class says what follows from an error.
type Class string

const (
	// ClassTransient backs off and costs an attempt. Unclassed errors have it.
	ClassTransient Class = "transient"
	// ClassPermanent fails the job now.
	ClassPermanent Class = "permanent"
	// ClassOverload slows the pool and costs no attempt.
	ClassOverload Class = "overload"
)

type classed struct {
	error
	class Class
}

func (c classed) Unwrap() error { return c.error }

// Permanent marks an error that trying again cannot mend.
func Permanent(err error) error { return mark(err, ClassPermanent) }

// Permanentf is Permanent(fmt.Errorf(format, args...)).
func Permanentf(format string, args ...any) error { return Permanent(fmt.Errorf(format, args...)) }

// Overload marks a service's request for less work.
func Overload(err error) error { return mark(err, ClassOverload) }

func mark(err error, class Class) error {
	if err == nil {
		return nil
	}
	return classed{err, class}
}

// ClassOf returns the class of the outermost marked error in err's chain.
func ClassOf(err error) Class {
	if c, ok := errors.AsType[classed](err); ok {
		return c.class
	}
	return ClassTransient
}
