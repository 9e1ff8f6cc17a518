package worker

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"cloud.google.com/go/bigtable"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/fault"
)

const (
	// factsLife spares the admin API's quota during a burst of small jobs.
	factsLife    = 5 * time.Second
	adminTimeout = 30 * time.Second
)

// tables remembers the families of destination tables.
type tables struct {
	mu     sync.Mutex
	byName map[string]tableFacts
}

type tableFacts struct {
	families cells.Families
	read     time.Time
}

// fit checks a plan against its table. Only fresh facts can fail it.
func (w *Worker) fit(ctx context.Context, to config.Destination, plan *cells.Plan) error {
	name := to.Instance + "/" + to.Table
	w.tables.mu.Lock()
	facts := w.tables.byName[name]
	w.tables.mu.Unlock()
	if trial := *plan; time.Since(facts.read) > factsLife || trial.Fit(to.Table, facts.families, time.Now()) != nil {
		families, err := w.readFamilies(ctx, to, plan)
		if err != nil {
			return err
		}
		facts = tableFacts{families, time.Now()}
		w.tables.mu.Lock()
		w.tables.byName[name] = facts
		w.tables.mu.Unlock()
	}
	return plan.Fit(to.Table, facts.families, time.Now())
}

func (w *Worker) readFamilies(ctx context.Context, to config.Destination, plan *cells.Plan) (cells.Families, error) {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	if w.CreateFamilies != nil {
		var names []string
		for _, column := range plan.Columns {
			names = append(names, column.Family)
		}
		slices.Sort(names)
		if err := w.CreateFamilies(ctx, to.Instance, to.Table, slices.Compact(names)); err != nil {
			return nil, fault.Permanent(err)
		}
	}
	admin, err := w.Clients.BigtableAdmin(to.Instance)
	if err != nil {
		return nil, err
	}
	info, err := admin.TableInfo(ctx, to.Table)
	switch status.Code(err) {
	case codes.OK:
	case codes.NotFound:
		return nil, fault.Permanentf("table %s does not exist in instance %s", to.Table, to.Instance)
	case codes.PermissionDenied, codes.InvalidArgument:
		return nil, fault.Permanentf("look up table %s: %w", to.Table, err)
	case codes.ResourceExhausted:
		return nil, fault.Overload(fmt.Errorf("look up table %s: %w", to.Table, err))
	default:
		return nil, fmt.Errorf("look up table %s: %w", to.Table, err)
	}
	families := cells.Families{}
	for _, family := range info.FamilyInfos {
		families[family.Name] = maxAge(family.FullGCPolicy)
	}
	return families, nil
}

// maxAge returns the age at which a policy removes even the newest cell, or 0 if it never does.
func maxAge(policy bigtable.GCPolicy) (age time.Duration) {
	switch policy := policy.(type) {
	case bigtable.MaxAgeGCPolicy:
		return time.Duration(policy)
	case bigtable.UnionGCPolicy: // any rule is enough
		for _, child := range policy.Children {
			if a := maxAge(child); a > 0 && (age == 0 || a < age) {
				age = a
			}
		}
	case bigtable.IntersectionGCPolicy: // every rule must agree
		for _, child := range policy.Children {
			a := maxAge(child)
			if a == 0 {
				return 0
			}
			age = max(age, a)
		}
	}
	return age
}
