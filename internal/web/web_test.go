package web_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/testenv"
	"github.com/jaguchi/jaguchi/internal/web"
)

type reply struct {
	code   int
	header http.Header
	body   string
}

// call sends "METHOD /path" to the dashboard. Headers change what it says, never where it goes.
func (s *site) call(line, body string, headers map[string]string) reply {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.address+path, strings.NewReader(body))
	testenv.Must(s.t, err)
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	request.Host = headers["Host"]
	response, err := http.DefaultClient.Do(request)
	testenv.Must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testenv.Must(s.t, err)
	return reply{response.StatusCode, response.Header, string(text)}
}

func TestListensOnlyOnLoopback(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "dashboard.invalid:0", "localhost.invalid:0", "8471"} {
		if listener, err := web.Listen(address); err == nil {
			_ = listener.Close()
			t.Errorf("Listen(%q) was allowed", address)
		} else if !strings.Contains(err.Error(), "127.0.0.1") {
			t.Errorf("Listen(%q) does not say what would do: %v", address, err)
		}
	}
	listener, err := web.Listen("localhost:0")
	testenv.Must(t, err)
	defer listener.Close()
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		t.Errorf("listening on %s", listener.Addr())
	}
}

func TestOtherSitesCannotAct(t *testing.T) {
	s := newSite(t)
	for _, c := range []struct {
		name    string
		headers map[string]string
		allowed bool
	}{
		{"its own page", map[string]string{"Origin": "http://" + s.address, "Sec-Fetch-Site": "same-origin"}, true},
		{"a tunnel", map[string]string{"Host": "localhost:9000", "Origin": "http://localhost:9000"}, true},
		{"a tunnel over IPv6", map[string]string{"Host": "[::1]:9000"}, true},
		{"another site", map[string]string{"Origin": "https://other.invalid", "Sec-Fetch-Site": "cross-site"}, false},
		{"another site in an old browser", map[string]string{"Origin": "https://other.invalid"}, false},
		{"another port", map[string]string{"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"}, false},
		{"a sandboxed frame", map[string]string{"Origin": "null"}, false},
		{"a name pointed at loopback", map[string]string{"Host": "other.invalid", "Sec-Fetch-Site": "same-origin"}, false},
		{"a name that starts like loopback", map[string]string{"Host": "127.0.0.1.other.invalid"}, false},
	} {
		_, err := s.operator.Resume(t.Context(), "default")
		testenv.Must(t, err)
		got := s.call("POST /api/pause", `{"name": "default"}`, c.headers)
		controls, err := s.operator.Ledger.Controls(t.Context())
		testenv.Must(t, err)
		if paused := len(controls.Paused) > 0; paused != c.allowed || (got.code == http.StatusForbidden) == c.allowed {
			t.Errorf("%s: status %d, paused %t", c.name, got.code, paused)
		}
	}
}

func TestOtherSitesCannotReadOrFrame(t *testing.T) {
	s := newSite(t)
	for _, line := range []string{"GET /", "GET /app.js", "GET /api/status", "GET /api/jobs"} {
		if got := s.call(line, "", map[string]string{"Host": "other.invalid"}); got.code != http.StatusForbidden {
			t.Errorf("%s for a foreign host: status %d", line, got.code)
		}
		got := s.call(line, "", map[string]string{"Origin": "https://other.invalid"})
		policy := got.header.Get("Content-Security-Policy")
		if got.code != http.StatusOK || got.header.Get("Access-Control-Allow-Origin") != "" || strings.Contains(policy, "unsafe") ||
			!strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") {
			t.Errorf("%s: status %d, headers %v", line, got.code, got.header)
		}
	}
}

func TestBadRequestsAreExplained(t *testing.T) {
	s := newSite(t)
	done := s.record("profiles/users.csv", ledger.Done)
	for _, c := range []struct {
		line, body string
		code       int
		says       string
	}{
		{"GET /api/pause?name=default", "", http.StatusNotFound, "not found"},
		{"GET /api/job?id=ffffffffffff", "", http.StatusNotFound, "no such job"},
		{"GET /api/jobs?state=broken", "", http.StatusBadRequest, "not one of the states"},
		{"GET /api/jobs?cursor=!", "", http.StatusBadRequest, "not a page cursor"},
		{"POST /api/pause", `{"pool": "default"}`, http.StatusBadRequest, `unknown field "pool"`},
		{"POST /api/pause", `{"name": "` + strings.Repeat("x", 100_000) + `"}`, http.StatusBadRequest, "too large"},
		{"POST /api/pause", `{"name": "typo"}`, http.StatusConflict, "neither a pipeline"},
		{"POST /api/limit", `{"pool": "default", "max_jobs": -1}`, http.StatusConflict, "at least 1"},
		{"POST /api/retry", `{"id": "` + done.ID + `"}`, http.StatusConflict, "force"},
		{"POST /api/retry-all", `{"force": true}`, http.StatusBadRequest, "choose the state"},
		{"POST /api/submit", `{"url": "users.csv"}`, http.StatusConflict, "gs://"},
	} {
		if got := s.call(c.line, c.body, nil); got.code != c.code || !strings.Contains(got.body, c.says) {
			t.Errorf("%s %.40s: got %d %q, want %d and %q", c.line, c.body, got.code, got.body, c.code, c.says)
		}
	}
}
