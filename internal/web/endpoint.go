package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/operate"
)

const maxRequestBytes = 64 << 10

var errBadRequest = errors.New("bad request")

// reading makes an endpoint of a function of the query string.
func reading[Out any](read func(context.Context, url.Values) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		out, err := read(r.Context(), r.URL.Query())
		respond(w, out, err)
	}
}

// acting makes an endpoint of a function of a JSON body.
func acting[In, Out any](act func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		body := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		body.DisallowUnknownFields()
		if err := body.Decode(&in); err != nil {
			fail(w, fmt.Errorf("%w: %w", errBadRequest, err))
			return
		}
		// Closing the tab must not leave an action half done.
		out, err := act(context.WithoutCancel(r.Context()), in)
		respond(w, out, err)
	}
}

func respond[Out any](w http.ResponseWriter, out Out, err error) {
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(out) // the browser has gone
}

// fail answers in plain text, which the page shows as it is.
func fail(w http.ResponseWriter, err error) {
	code := http.StatusBadGateway
	switch {
	case errors.Is(err, errBadRequest), errors.Is(err, ledger.ErrBadCursor):
		code = http.StatusBadRequest
	case errors.Is(err, ledger.ErrNoJob):
		code = http.StatusNotFound
	case errors.Is(err, operate.ErrRefused):
		code = http.StatusConflict
	}
	http.Error(w, err.Error(), code)
}
