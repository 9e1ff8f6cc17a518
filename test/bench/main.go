// Bench measures whole worker processes against emulators on loopback, and
// prints the tables of docs/performance.md. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
)

// roleVariable turns this program into one of the suite's other processes.
const roleVariable = "JAGUCHI_BENCH_ROLE"

type options struct {
	only       *regexp.Regexp
	write      bool
	keep, perf string
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	switch os.Getenv(roleVariable) {
	case "services":
		err = serve(os.Args[1])
	case "baseline":
		err = runBaseline(ctx)
	default:
		err = run(ctx, parseFlags(), os.Stdout)
	}
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func parseFlags() options {
	o := options{only: regexp.MustCompile("")}
	flag.Func("only", "run the cases whose SECTION/CASE name matches `REGEXP`", func(text string) (err error) {
		o.only, err = regexp.Compile(text)
		return err
	})
	flag.BoolVar(&o.write, "write", false, "put each table that ran in full into "+docPath)
	flag.StringVar(&o.keep, "keep", "", "keep generated files in `DIR`, for later runs to reuse")
	flag.StringVar(&o.perf, "perf", "", "profile each worker with Linux perf, into `DIR`")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: go run ./test/bench [flags]")
		flag.PrintDefaults()
		fmt.Fprintln(os.Stderr, "Cases:")
		for _, section := range sections() {
			for _, c := range section.cases {
				fmt.Fprintf(os.Stderr, "  %s/%s\n", section.name, c.name)
			}
		}
	}
	if flag.Parse(); flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	return o
}

// run goes on past a case that fails, and returns all the failures.
func run(ctx context.Context, o options, out io.Writer) error {
	chosen := choose(sections(), o.only)
	if len(chosen) == 0 {
		return fmt.Errorf("no case matches %q; -help lists them", o.only)
	}
	s, err := newSuite(ctx, o)
	if err != nil {
		return err
	}
	defer s.close()
	machine, err := describeMachine()
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s\n\nMethod: %s\n", machine, docPath)

	var failures []error
	for _, section := range chosen {
		table, err := section.run(ctx, s)
		fmt.Fprintf(out, "\n## %s\n\n%s", section.title, table)
		switch {
		case ctx.Err() != nil:
			return errors.New("interrupted")
		case err != nil || !o.write:
		case section.partial:
			log.Printf("%s: not written, since only some of its cases ran", section.name)
		default:
			err = rewrite(filepath.Join(s.root, docPath), map[string]string{"machine": machine + "\n", section.name: table})
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
