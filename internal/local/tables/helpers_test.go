package tables

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"cloud.google.com/go/bigtable"

	"github.com/jaguchi/jaguchi/internal/cloud"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a server on a folder, and real clients for its table "t".
type fixture struct {
	t       testing.TB
	root    *os.Root
	server  *Server
	clients *cloud.Clients
	admin   *bigtable.AdminClient
	table   *bigtable.Table
}

func newFixture(t testing.TB, policy bigtable.GCPolicy) *fixture {
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	f := &fixture{t: t, root: root}
	t.Cleanup(func() {
		f.stop()
		must(t, root.Close())
	})
	must(t, f.start())
	must(t, f.admin.CreateTableFromConf(t.Context(), &bigtable.TableConf{TableID: "t", ColumnFamilies: map[string]bigtable.Family{"f": {GCPolicy: policy}}}))
	return f
}

func (f *fixture) start() (err error) {
	if f.server, err = Start(f.root, slog.Default()); err != nil {
		return err
	}
	f.connect(f.server.Addr)
	return nil
}

func (f *fixture) connect(addr string) {
	f.clients = &cloud.Clients{Project: "p", Endpoints: cloud.Endpoints{Bigtable: addr}}
	client, err := f.clients.Bigtable("i", "")
	must(f.t, err)
	f.table = client.Open("t")
	f.admin, err = f.clients.BigtableAdmin("i")
	must(f.t, err)
}

func (f *fixture) stop() {
	if f.server != nil {
		must(f.t, f.clients.Close())
		must(f.t, f.server.Close())
		f.server = nil
	}
}

func (f *fixture) restart() {
	f.stop()
	must(f.t, f.start())
}

func (f *fixture) journalPath() string {
	return filepath.Join(f.root.Name(), journalName("projects/p/instances/i/tables/t"))
}

func (f *fixture) journalBytes() []byte {
	data, err := os.ReadFile(f.journalPath())
	must(f.t, err)
	return data
}

func set(family string, millis int, value string) *bigtable.Mutation {
	m := bigtable.NewMutation()
	m.Set(family, "q", bigtable.Timestamp(millis*1000), []byte(value))
	return m
}

// cells lists every version of every cell in rows.
func (f *fixture) cells(rows bigtable.RowSet) (cells []string) {
	f.t.Helper()
	must(f.t, f.table.ReadRows(f.t.Context(), rows, func(row bigtable.Row) bool {
		for _, items := range row {
			for _, item := range items {
				cells = append(cells, fmt.Sprintf("%s %s@%d=%s", item.Row, item.Column, item.Timestamp/1000, item.Value))
			}
		}
		return true
	}))
	slices.Sort(cells)
	return cells
}

func (f *fixture) all() []string { return f.cells(bigtable.InfiniteRange("")) }
