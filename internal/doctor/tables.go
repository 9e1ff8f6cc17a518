package doctor

import (
	"context"
	"maps"
	"slices"

	"cloud.google.com/go/bigtable"

	"github.com/jaguchi/jaguchi/internal/ledger"
)

const setup = "jaguchi setup"

type table struct{ instance, name string }

func (t table) String() string { return t.instance + "/" + t.name }

// families maps a table's families to their garbage-collection rules.
type families map[string]bigtable.GCPolicy

func (d doctor) families(ctx context.Context, t table) (families, error) {
	admin, err := d.clients.BigtableAdmin(t.instance)
	if err != nil {
		return nil, err
	}
	info, err := admin.TableInfo(ctx, t.name)
	if err != nil {
		return nil, err
	}
	found := families{}
	for _, family := range info.FamilyInfos {
		found[family.Name] = family.FullGCPolicy
	}
	return found, nil
}

func (d doctor) tablePermissions(ctx context.Context, r *report, t table, fetched error, extra ...string) {
	r.subject = t.String()
	r.permissions(fetched, grant{
		"roles/bigtable.user",
		d.gcloud("bigtable tables add-iam-policy-binding", t.name, "--instance="+t.instance),
		append([]string{"bigtable.tables.get", "bigtable.tables.readRows", "bigtable.tables.mutateRows"}, extra...),
	}, func(permissions []string) ([]string, error) {
		admin, err := d.clients.BigtableAdmin(t.instance)
		if err != nil {
			return nil, err
		}
		return admin.TableIAM(t.name).TestPermissions(ctx, permissions)
	})
}

// family reports whether the family exists. fetched is the outcome of fetching found.
func (r *report) family(t table, name string, found families, fetched error, create string) {
	r.subject = t.String() + ":" + name
	if fetched != nil {
		r.skip(fetched, "column family")
		return
	}
	r.expect("column family", found[name] != nil, StatusFailed, "does not exist", create)
}

func (d doctor) keepOneVersion(t table, family string) string {
	return d.cbt(t.instance, "setgcpolicy", t.name, family, "maxversions=1")
}

func (d doctor) versions(r *report, t table, family string, rule bigtable.GCPolicy) {
	r.subject = t.String() + ":" + family
	if d.local() {
		r.skip(errLocal, "garbage collection")
		return
	}
	r.expect("garbage collection", rule.String() != "", StatusWarning,
		"it keeps every version, so rows grow with each write", d.keepOneVersion(t, family))
}

// expires reports whether the rule can remove a cell's newest version.
func expires(rule bigtable.GCPolicy) bool {
	switch rule := rule.(type) {
	case bigtable.MaxAgeGCPolicy:
		return true
	case bigtable.UnionGCPolicy:
		return slices.ContainsFunc(rule.Children, expires)
	case bigtable.IntersectionGCPolicy:
		return len(rule.Children) > 0 && !slices.ContainsFunc(rule.Children, func(r bigtable.GCPolicy) bool { return !expires(r) })
	}
	return false
}

func (d doctor) state() table { return table{d.cfg.State.Instance, d.cfg.State.Table} }

func (d doctor) findStateTable(ctx context.Context, r *report) (families, error) {
	r.subject = d.state().String()
	found, err := d.families(ctx, d.state())
	r.exists("state table", err, setup)
	for _, name := range ledger.Families() {
		r.family(d.state(), name, found, err, setup)
	}
	return found, err
}

func (d doctor) stateTable(ctx context.Context, r *report) {
	found, err := d.findStateTable(ctx, r)
	for _, name := range ledger.Families() {
		switch rule := found[name]; {
		case expires(rule):
			r.subject = d.state().String() + ":" + name
			r.add("garbage collection", StatusFailed, "its maximum age erases live records", d.keepOneVersion(d.state(), name))
		case rule != nil:
			d.versions(r, d.state(), name, rule)
		}
	}
	d.tablePermissions(ctx, r, d.state(), err, "bigtable.tables.checkAndMutateRow")
}

// destinations returns an exam for each table that a pipeline writes.
func (d doctor) destinations() []exam {
	var exams []exam
	written := map[table][]string{}
	for _, p := range d.pipelines() {
		t := table{p.To.Instance, p.To.Table}
		if t.name == "" {
			exams = append(exams, ownAffair(p, "table"))
			continue
		}
		if written[t] == nil {
			exams = append(exams, func(ctx context.Context, r *report) { d.destination(ctx, r, t, written[t]) })
		}
		written[t] = append(written[t], p.To.Family)
	}
	return exams
}

// destination checks a table and the families written there. An empty name
// stands for families that a query's columns choose.
func (d doctor) destination(ctx context.Context, r *report, t table, names []string) {
	r.subject = t.String()
	found, err := d.families(ctx, t)
	r.exists("table", err, d.cbt(t.instance, "createtable", t.name))
	anyFamily := slices.Contains(names, "")
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if name == "" {
			r.add("column family", StatusNotChecked, "without to.family, the result's columns name the families; each job checks them", "")
			continue
		}
		r.family(t, name, found, err, d.cbt(t.instance, "createfamily", t.name, name+":maxversions=1"))
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if anyFamily || slices.Contains(names, name) {
			d.versions(r, t, name, found[name])
		}
	}
	d.tablePermissions(ctx, r, t, err)
}
