package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var errLocal = errors.New("local mode has no such thing")

// A report collects findings, each about the subject that was set last.
type report struct {
	subject  string
	findings []Finding
	// transient is set if asking again might settle what was not checked.
	transient error
}

func (r *report) add(check string, status Status, detail, fix string) {
	r.findings = append(r.findings, Finding{check, r.subject, status, detail, fix})
}

func (r *report) ok(check, detail string) { r.add(check, StatusOK, detail, "") }

// expect passes the check if good holds, and otherwise reports the problem.
func (r *report) expect(check string, good bool, otherwise Status, problem, fix string) {
	if good {
		r.ok(check, "")
		return
	}
	r.add(check, otherwise, problem, fix)
}

// skip reports checks that err stood in the way of.
func (r *report) skip(err error, checks ...string) {
	why := err.Error()
	switch codeOf(err) {
	case codes.NotFound:
		why = "something that it depends on was not found"
	case codes.PermissionDenied:
		why = "permission denied: " + why
	case codes.Unimplemented:
		why = "the service does not offer this call"
	case codes.DeadlineExceeded:
		why, r.transient = "the service did not answer in time", err
	default:
		r.transient = err
	}
	for _, check := range checks {
		r.add(check, StatusNotChecked, why, "")
	}
}

// exists reports the outcome of fetching a resource.
func (r *report) exists(check string, err error, create string) {
	if err != nil && !missing(err) {
		r.skip(err, check)
		return
	}
	r.expect(check, err == nil, StatusFailed, "does not exist", create)
}

// A grant is a role, the command that gives it, and the permissions that it is needed for.
type grant struct {
	role        string
	command     string
	permissions []string
}

// permissions reports each permission of g. fetched is the outcome of fetching
// the resource, since nobody holds a permission on one that is missing.
func (r *report) permissions(fetched error, g grant, test func([]string) ([]string, error)) {
	var held []string
	err := fetched
	if !missing(fetched) {
		held, err = test(g.permissions)
	}
	for _, permission := range g.permissions {
		if err != nil {
			r.skip(err, permission)
			continue
		}
		r.expect(permission, slices.Contains(held, permission), StatusFailed,
			"the caller lacks it; for the fix, set MEMBER to the worker's IAM principal",
			fmt.Sprintf(`%s --role=%s --member="$MEMBER"`, g.command, g.role))
	}
}

func missing(err error) bool { return codeOf(err) == codes.NotFound }

// codeOf puts the answers of REST and gRPC services on one scale.
func codeOf(err error) codes.Code {
	if errors.Is(err, storage.ErrBucketNotExist) {
		return codes.NotFound
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return codes.DeadlineExceeded
	}
	if api, ok := errors.AsType[*googleapi.Error](err); ok {
		switch api.Code {
		case http.StatusNotFound:
			return codes.NotFound
		case http.StatusForbidden:
			return codes.PermissionDenied
		case http.StatusNotImplemented:
			return codes.Unimplemented
		}
	}
	return status.Code(err)
}
