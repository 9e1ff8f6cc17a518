package web_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/jaguchi/jaguchi/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "save pictures of the dashboard in this `folder`")

// patience only bounds a test that is failing.
const patience = time.Minute

// browser is a tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// openDashboard fails the test on any exception or breach of the content policy in the page.
func openDashboard(t *testing.T, s *site) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI must have chromium: %v", err)
	} else if err != nil {
		t.Skip("this test drives a browser: put chromium on PATH to run it")
	}
	// chromedp adds --no-sandbox by itself, and only for root.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(patience))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

	console := chromedp.Console(ctx)
	s.background(func(stopping context.Context) error {
		context.AfterFunc(stopping, closeTab)
		var problems error
		for message, err := range console {
			// Refusals and outages are tested on purpose.
			if text := fmt.Sprint(message); err == nil && !strings.Contains(text, "Failed to load resource") {
				problems = errors.Join(problems, fmt.Errorf("the browser's console says: %s", text))
			}
		}
		return problems
	})
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate("http://"+s.address))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	testenv.Must(b.t, chromedp.Do(ctx, steps...))
}

// until waits for a JavaScript condition, which is given args as a and b.
func (b *browser) until(condition string, args ...any) {
	b.t.Helper()
	poll := chromedp.PollFunction[bool]("(a, b) => Boolean("+condition+")",
		chromedp.WithPollingArgs(args...), chromedp.WithPollingInterval(50*time.Millisecond), chromedp.WithPollingTimeout(patience))
	if _, err := chromedp.Run(b.ctx, poll); err != nil {
		page, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		b.t.Fatalf("waiting for %s with %v: %v\nThe page says:\n%s", condition, args, err, page)
	}
}

// see waits until an element shows each text.
func (b *browser) see(selector string, texts ...string) {
	b.t.Helper()
	b.until("b.every((text) => document.querySelector(a)?.innerText.includes(text))", selector, texts)
}

func (b *browser) focusIsOn(selector string) {
	b.t.Helper()
	b.until("document.activeElement.matches(a)", selector)
}

// press works a control from the keyboard, which, unlike a click, cannot miss one that moves.
func (b *browser) press(selector string) {
	b.t.Helper()
	b.focus(selector)
	b.keys("\r")
}

func (b *browser) focus(selector string) {
	b.t.Helper()
	b.until("(document.querySelector(a)?.focus(), document.activeElement.matches(a))", selector)
}

func (b *browser) keys(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func labelled(label string) string { return fmt.Sprintf("[aria-label=%q]", label) }

// picture checks that nothing overflows a wide or a narrow window. With
// -screenshots it also saves each, in light and dark.
func (b *browser) picture(name string) {
	b.t.Helper()
	for _, width := range []int64{400, 1280} {
		b.do(chromedp.EmulateViewport(width, 900))
		if *screenshots != "" {
			b.save(fmt.Sprintf("%s-%d", name, width))
		}
		b.until("document.documentElement.scrollWidth <= a", width)
	}
}

func (b *browser) save(name string) {
	b.t.Helper()
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		testenv.Must(b.t, err)
		png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		testenv.Must(b.t, err)
		testenv.Must(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), png, 0o644))
	}
}
