package local

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/pubsub/v2"
	"golang.org/x/sync/errgroup"

	"github.com/jaguchi/jaguchi/internal/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func configIn(t *testing.T, dir string) *config.Config {
	cfg, err := config.Parse([]byte(`
project: acme
subscription: jobs
topic: uploads
state: {instance: serving, files: "gs://own/state"}
pipelines:
  users: {match: "gs://up/*.csv", to: {instance: serving, table: users, family: f}}
`), dir)
	must(t, err)
	return cfg
}

func open(t *testing.T, cfg *config.Config, opts Options) *Services {
	t.Helper()
	s, err := Open(t.Context(), cfg, opts)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func write(ctx context.Context, s *Services, key, family, value string) error {
	client, err := s.Clients.Bigtable("serving", "")
	if err != nil {
		return err
	}
	m := bigtable.NewMutation()
	m.Set(family, "q", 1000, []byte(value))
	return client.Open("users").Apply(ctx, key, m)
}

func readAll(t *testing.T, s *Services) map[string]string {
	t.Helper()
	client, err := s.Clients.Bigtable("serving", "")
	must(t, err)
	rows := map[string]string{}
	must(t, client.Open("users").ReadRows(t.Context(), bigtable.InfiniteRange(""), func(row bigtable.Row) bool {
		for _, items := range row {
			rows[row.Key()] = string(items[0].Value)
		}
		return true
	}))
	return rows
}

func TestGuestsShareAResidentsServices(t *testing.T) {
	t.Parallel()
	cfg, ctx := configIn(t, t.TempDir()), t.Context()
	host := open(t, cfg, Options{Resident: true})
	guest := open(t, cfg, Options{})
	if !host.Host || guest.Host {
		t.Fatalf("Host is %v for the resident and %v for the guest", host.Host, guest.Host)
	}
	for _, variable := range guest.Clients.Endpoints.Environ() {
		if !strings.Contains(variable, "=127.0.0.1:") {
			t.Errorf("%s is not on loopback", variable)
		}
	}
	if _, err := Open(ctx, cfg, Options{Resident: true}); !errors.Is(err, ErrRunning) {
		t.Errorf("a second resident gave %v", err)
	}

	must(t, guest.EnsureFamilies(ctx, "serving", "users", []string{"f", "g"}))
	must(t, write(ctx, guest, "k", "g", "v"))
	if got := readAll(t, host); got["k"] != "v" {
		t.Errorf("the host sees %v", got)
	}

	sender, err := guest.Clients.PubSub()
	must(t, err)
	publisher := sender.Publisher(cfg.Topic)
	_, err = publisher.Publish(ctx, &pubsub.Message{Data: []byte("hello")}).Get(ctx)
	must(t, err)
	publisher.Stop()
	receiver, err := host.Clients.PubSub()
	must(t, err)
	receiving, received := context.WithCancelCause(ctx)
	defer received(nil)
	must(t, receiver.Subscriber(cfg.Subscription).Receive(receiving, func(_ context.Context, m *pubsub.Message) {
		m.Ack()
		received(errors.New(string(m.Data)))
	}))
	if got := context.Cause(receiving).Error(); got != "hello" {
		t.Errorf("received %q", got)
	}
	must(t, host.Close()) // A resident stops even though its guest has not.
}

func TestShortLivedHostOutlastsItsGuestThenMakesWay(t *testing.T) {
	t.Parallel()
	cfg, ctx := configIn(t, t.TempDir()), t.Context()
	host := open(t, cfg, Options{})
	guest := open(t, cfg, Options{})
	var others errgroup.Group
	var resident *Services
	others.Go(host.Close)
	others.Go(func() (err error) {
		resident, err = Open(ctx, cfg, Options{Resident: true})
		return err
	})
	for i := range 200 {
		must(t, write(ctx, guest, strconv.Itoa(i), "f", "v"))
	}
	must(t, guest.Close())
	must(t, others.Wait())
	defer resident.Close()
	if got := readAll(t, resident); !resident.Host || len(got) != 200 {
		t.Errorf("Host is %v, with %d rows", resident.Host, len(got))
	}
}

func TestManyCommandsAtOnce(t *testing.T) {
	t.Parallel()
	cfg, ctx := configIn(t, t.TempDir()), t.Context()
	var commands errgroup.Group
	for i := range 12 {
		commands.Go(func() error {
			s, err := Open(ctx, cfg, Options{})
			if err != nil {
				return err
			}
			return errors.Join(write(ctx, s, strconv.Itoa(i), "f", "v"), s.Close())
		})
	}
	must(t, commands.Wait())
	if got := readAll(t, open(t, cfg, Options{})); len(got) != 12 {
		t.Errorf("got %v", got)
	}
}

const victimDirVariable = "JAGUCHI_TEST_VICTIM_DIR"

// writeUntilKilled prints the number of each write once it is answered. It
// keeps rewriting a large row, so that kills also land in compactions.
func writeUntilKilled(t *testing.T, dir string) {
	s := open(t, configIn(t, dir), Options{Resident: true})
	for i := len(readAll(t, s)); ; i++ {
		must(t, write(t.Context(), s, "lease", "f", strings.Repeat("x", 100<<10)))
		must(t, write(t.Context(), s, strconv.Itoa(i), "f", "v"))
		fmt.Println(i)
	}
}

func TestAnsweredWritesSurviveKill(t *testing.T) {
	if dir := os.Getenv(victimDirVariable); dir != "" {
		writeUntilKilled(t, dir)
	}
	t.Parallel()
	dir := t.TempDir()
	cfg := configIn(t, dir)
	var answered []string
	for round := range 6 {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), victimDirVariable+"="+dir)
		out, err := victim.StdoutPipe()
		must(t, err)
		must(t, victim.Start())
		var orphan *Services
		for lines, n := bufio.NewScanner(out), 0; lines.Scan(); n++ {
			if answered = append(answered, lines.Text()); n == 5+round {
				orphan = open(t, cfg, Options{})
				must(t, victim.Process.Kill())
			}
		}
		if err := victim.Wait(); orphan == nil || orphan.Host {
			t.Fatalf("the victim did not host: %v, %q", err, answered)
		}

		// Neither the dead host's notice nor its guest may get in the way.
		s := open(t, cfg, Options{})
		rows := readAll(t, s)
		for _, key := range answered {
			if rows[key] != "v" {
				t.Fatalf("round %d: write %s was lost", round, key)
			}
		}
		must(t, s.Close())
	}
}
