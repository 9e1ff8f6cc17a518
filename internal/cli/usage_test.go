package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestExitStatusAndMessage(t *testing.T) {
	s := initialised(t)
	for _, c := range []struct {
		command string
		status  int
		message string
	}{
		{"stauts", exitMisuse, "status"},
		{"help nope", exitMisuse, `unknown command "nope"`},
		{"completion nope", exitMisuse, "nope"},
		{"completion", exitMisuse, "name a shell"},
		{"jobs --nope", exitMisuse, "unknown flag"},
		{"get profiles", exitMisuse, "KEY is missing"},
		{"status now", exitMisuse, `"now" is one argument too many`},
		{"get nope 1", exitMisuse, "the pipelines are profiles"},
		{"pause nope", exitMisuse, "neither a pipeline (profiles) nor a pool (default)"},
		{"limit nope", exitMisuse, "the pools are default"},
		{"limit default --max-jobs 0", exitMisuse, "pause it"},
		{"jobs --pipeline nope", exitMisuse, "the pipelines are profiles"},
		{"retry --pipeline nope", exitMisuse, "the pipelines are profiles"},
		{"jobs --state lost", exitMisuse, "queued, running"},
		{"jobs --after !", exitMisuse, "not a page cursor"},
		{"jobs --object users.csv", exitMisuse, "gs://"},
		{"job gs://uploads/a.csv", exitMisuse, "jobs --object gs://uploads/a.csv"},
		{"retry", exitMisuse, "either job IDs or a filter"},
		{"submit users.csv", exitMisuse, "gs://"},
		{"submit gs://uploads/ --wait --dry-run", exitMisuse, "dry-run"},
		{"dev --scratch-limit lots", exitMisuse, "20GiB"},
		{"job ffff", exitFailure, "no such job"},
		{"get profiles 1", exitFailure, `no row "1"`},
		{"submit gs://uploads/none/", exitFailure, "no object at or under"},
		{"status -c absent.yaml", exitFailure, "jaguchi init"},
	} {
		stdout, stderr := s.exits(c.status, append([]string{"--local"}, strings.Fields(c.command)...)...)
		equal(t, stdout, "")
		contains(t, stderr, c.message)
	}
}

func TestHelpExamplesAreValidCommands(t *testing.T) {
	for _, cmd := range new(app).rootCommand().Commands() {
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.Name())
		}
		for line := range strings.Lines(cmd.Example) {
			line, _, _ = strings.Cut(line, "#")
			for example := range strings.SplitSeq(line, "&&") {
				words := strings.Fields(example)
				if len(words) == 0 || words[0] != "jaguchi" {
					continue
				}
				found, args, err := new(app).rootCommand().Find(words[1:])
				must(t, err)
				must(t, found.ParseFlags(args))
				must(t, found.ValidateArgs(found.Flags().Args()))
			}
		}
	}
}

func TestEveryResultComesAsJSON(t *testing.T) {
	s := initialised(t)
	id := s.jobs("dev", "--once")[0].ID
	file := s.path(profiles + "users.csv")
	for _, args := range [][]string{
		{"version"}, {"init", s.path("another")}, {"setup"}, {"doctor"}, {"status"}, {"jobs"}, {"job", id},
		{"preview", "profiles", file}, {"preview", "profiles", file, "--sql"}, {"preview", "profiles", "gs://uploads/profiles/users.csv"},
		{"pause", "default"}, {"resume", "default"}, {"limit", "default"}, {"retry", id, "--force"}, {"cancel", id}, {"submit", "gs://uploads/"},
	} {
		if stdout := s.ok(append(args, "--local", "--json")...); !json.Valid([]byte(stdout)) || strings.Contains(stdout, "null") {
			t.Errorf("jaguchi %s printed %s", args, stdout)
		}
	}
}

func TestCompletion(t *testing.T) {
	s := initialised(t)
	contains(t, s.ok("completion", "bash"), "__complete")
	contains(t, s.ok("__complete", "pause", ""), "profiles\ndefault\n")
	contains(t, s.ok("__complete", "jobs", "--state", ""), "superseded\n")
}

func hasControls(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' })
}

func TestUsersTextNeverDrivesTheTerminal(t *testing.T) {
	const hostile = "\x1b[2J\u009b\u202e\a"
	s := initialised(t)
	good, bad := profiles+"good"+hostile+".csv", profiles+"bad"+hostile+".csv"
	s.write(good, "user_id,note\nk,x"+hostile+"\n")
	s.write(bad, "user_id,note\n,"+hostile+"\n")
	check := func(status int, args ...string) {
		t.Helper()
		stdout, stderr := s.exits(status, append(args, "--local")...)
		if text := stdout + stderr; hasControls(text) || !strings.Contains(text, `\u009b\u202e`) {
			t.Errorf("jaguchi %q printed %q", args, text)
		}
	}
	check(exitFailure, "dev", "--once")
	id := s.jobs("jobs", "--local", "--state", "failed")[0].ID
	for _, form := range []string{"--json=false", "--json"} {
		check(0, "jobs", form)
		check(0, "job", id, form)
		check(0, "get", "profiles", "k", form)
		check(0, "preview", "profiles", s.path(good), form)
		check(exitFailure, "preview", "profiles", s.path(bad), form)
		check(exitFailure, "submit", "gs://uploads/"+hostile, form)
	}
	equal(t, s.row("profiles", "k"), map[string]string{"profile:note": "x" + hostile})
}

func TestEscapingHidesNothingAndChangesNoJSONValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if text := printable(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))); hasControls(text) || strings.Contains(text, "\n") {
			t.Fatalf("printable left %q", text)
		}
		text := rapid.String().Draw(t, "text")
		encoded, _ := json.Marshal(text)
		escaped := printableJSON(string(encoded))
		var back string
		if err := json.Unmarshal([]byte(escaped), &back); err != nil || back != text || hasControls(escaped) {
			t.Fatalf("%q became %s (%v)", text, escaped, err)
		}
	})
}

func TestTableAlignsWideCharacters(t *testing.T) {
	var out strings.Builder
	names := newTable("NAME", "ROWS", "NOTE")
	names.row("蛇口.csv", "1", "")
	names.row("tap.csv", "22", "x")
	names.print(&out)
	equal(t, out.String(), "NAME      ROWS  NOTE\n蛇口.csv  1\ntap.csv   22    x\n")
}
