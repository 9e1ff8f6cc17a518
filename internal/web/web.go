// Package web serves the dashboard: the files in static, and a JSON API over an
// operate.Operator. It has no login, so it answers only on loopback.
package web

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/jaguchi/jaguchi/internal/operate"
)

//go:embed static
var embedded embed.FS

// contentPolicy allows the dashboard's own files and nothing else. Trusted
// types make the browser refuse any script that would turn a string into HTML.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Listen opens addr, which must be localhost or a loopback address, with a port.
func Listen(addr string) (net.Listener, error) {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, fmt.Errorf("open the dashboard: %w; use an address such as 127.0.0.1:8080", err)
	}
	if !isLoopback(host) {
		return nil, fmt.Errorf("open the dashboard: %q is not a loopback address; the dashboard has no login, "+
			"so give it one such as 127.0.0.1:8080 and reach it from elsewhere through a tunnel", addr)
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("open the dashboard: %w", err)
	}
	return listener, nil
}

// isLoopback looks no name up: whoever owns a name can point it at loopback.
func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// Serve runs the dashboard until ctx ends, and then returns nil. It closes the listener.
func Serve(ctx context.Context, listener net.Listener, operator *operate.Operator) error {
	d := &dashboard{operator: operator}
	var sampling sync.WaitGroup
	defer sampling.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	sampling.Go(func() { d.sampleWhileUnwatched(ctx) })

	server := &http.Server{Handler: d.handler(), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); ctx.Err() == nil {
		return fmt.Errorf("serve the dashboard: %w", err)
	}
	return nil
}

type dashboard struct {
	operator *operate.Operator
	history  history
}

func (d *dashboard) handler() http.Handler {
	static, _ := fs.Sub(embedded, "static") // fails only for a malformed name
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(static))
	mux.Handle("GET /api/status", reading(d.status))
	mux.Handle("GET /api/jobs", reading(d.jobs))
	mux.Handle("GET /api/job", reading(d.job))
	mux.Handle("POST /api/pause", acting(d.pause))
	mux.Handle("POST /api/resume", acting(d.resume))
	mux.Handle("POST /api/limit", acting(d.limit))
	mux.Handle("POST /api/cancel", acting(d.cancel))
	mux.Handle("POST /api/retry", acting(d.retry))
	mux.Handle("POST /api/retry-all", acting(d.retryAll))
	mux.Handle("POST /api/submit", acting(d.submit))
	return guard(mux)
}

// guard keeps other sites that are open in the operator's browser from reading,
// driving or framing the dashboard.
func guard(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		// Any port will do, since a tunnel may change it.
		if !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "the dashboard answers only as localhost or a loopback address", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
