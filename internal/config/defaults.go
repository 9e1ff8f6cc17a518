package config

import (
	"reflect"
	"time"
)

// Settings are decoded over their defaults, so a written 0 stays 0.

func newConfig(dir string) *Config {
	return &Config{
		Lease: 30 * time.Second,
		State: State{Table: "jaguchi_state"},
		Pools: map[string]*Pool{DefaultPool: newPool(DefaultPool)},
		Dir:   dir,
	}
}

func newPool(name string) *Pool { return &Pool{Name: name, MaxJobs: 3} }

func newPipeline(name string) *Pipeline {
	return &Pipeline{
		Name:             name,
		Engine:           EngineDuckDB,
		Key:              "rowkey",
		Pool:             DefaultPool,
		Mode:             ModeMerge,
		MaxDeletePercent: 30,
		To:               Destination{Encoding: EncodingText, Nulls: NullsEmpty},
		MaxAttempts:      5,
		Timeout:          6 * time.Hour,
	}
}

// newEntry returns a pointer to the default for a map's entry of type t.
func newEntry(t reflect.Type, name string) reflect.Value {
	entry := reflect.New(t)
	switch p := entry.Interface().(type) {
	case **Pool:
		*p = newPool(name)
	case **Pipeline:
		*p = newPipeline(name)
	}
	return entry
}
