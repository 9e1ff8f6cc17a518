package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	minLease = 10 * time.Second
	// maxBadRows keeps the bad-row report to a size that someone can use.
	maxBadRows = 1_000_000
)

// checkConfig reports what is wrong with cfg, and fills in the settings that
// follow from others.
func checkConfig(top *setting, cfg *Config) {
	projectName.require(top.at("project"), cfg.Project)
	pubsubName.require(top.at("subscription"), cfg.Subscription)
	pubsubName.check(top.at("topic"), cfg.Topic)
	for _, name := range [][2]string{{"subscription", cfg.Subscription}, {"topic", cfg.Topic}} {
		if strings.HasPrefix(name[1], "goog") {
			top.at(name[0]).failf("Pub/Sub keeps names that start with goog for itself")
		}
	}
	cfg.Topic = cmp.Or(cfg.Topic, cfg.Subscription)
	atLeast(top.at("lease"), cfg.Lease, minLease)
	checkState(top.at("state"), &cfg.State)
	checkBigQuery(top.at("bigquery"), cfg)

	for _, name := range slices.Sorted(maps.Keys(cfg.Pools)) {
		checkPool(top.at("pools", name), cfg.Pools[name])
	}
	if len(cfg.Pipelines) == 0 {
		top.at("pipelines").failf("at least one pipeline is required")
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Pipelines)) {
		checkPipeline(top.at("pipelines", name), cfg, cfg.Pipelines[name])
	}
}

func checkState(s *setting, state *State) {
	instanceName.require(s.at("instance"), state.Instance)
	tableName.check(s.at("table"), state.Table)
	tableName.check(s.at("app_profile"), state.AppProfile)
	filesPrefix.require(s.at("files"), state.Files)
}

func checkBigQuery(s *setting, cfg *Config) {
	locationName.check(s.at("location"), cfg.BigQuery.Location)
	datasetName.check(s.at("dataset"), cfg.BigQuery.Dataset)
	reservationName.check(s.at("reservation"), cfg.BigQuery.Reservation)
	atLeast(s.at("max_bytes_billed"), cfg.BigQuery.MaxBytesBilled, 1)
}

func checkPool(s *setting, pool *Pool) {
	checkOwnName(s, pool.Name)
	atLeast(s.at("max_jobs"), pool.MaxJobs, 1)
	atLeast(s.at("max_rows_per_second"), pool.MaxRowsPerSecond, 1)
	atLeast(s.at("max_read_latency"), pool.MaxReadLatency, time.Microsecond)
}

func checkOwnName(s *setting, name string) {
	if !ownName.pattern.MatchString(name) {
		s.notef(s.line(), "want %s", ownName.want)
	}
}

func atLeast[T ~int | ~int64](s *setting, value, least T) {
	if s.written() && value < least {
		s.failf("must be at least %v, not %v", least, value)
	}
}
