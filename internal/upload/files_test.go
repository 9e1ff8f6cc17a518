package upload

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

// listing is a bucket whose objects have times of the test's choosing.
type listing struct {
	blob.Store
	objects []blob.Object
}

func (l listing) List(_ context.Context, prefix blob.Ref) iter.Seq2[blob.Object, error] {
	return func(yield func(blob.Object, error) bool) {
		for _, object := range l.objects {
			if strings.HasPrefix(object.Name, prefix.Name) && !yield(object, nil) {
				return
			}
		}
	}
}

func objectAt(name string, second int64) blob.Object {
	return blob.Object{Ref: blob.Ref{Bucket: "uploads", Name: name, Generation: second}, Created: time.Unix(second, 0)}
}

func TestInputs(t *testing.T) {
	marker := objectAt("day/_SUCCESS", 5)
	store := listing{objects: []blob.Object{
		objectAt("day/", 9), marker, objectAt("day/part-1.csv", 1), objectAt("day/part-2.csv", 5),
		objectAt("day/sub/late.json", 6), objectAt("day/sub/part-3.csv", 1), objectAt("day2/part-1.csv", 1),
	}}
	for i := range MaxParts + 1 {
		store.objects = append(store.objects, objectAt(fmt.Sprintf("day/many/%d.txt", i), 1))
	}
	for glob, want := range map[string][]string{
		"":               {"day/_SUCCESS"},
		config.FilesNone: nil,
		"*":              {"day/part-1.csv", "day/part-2.csv"},
		"**/*.csv":       {"day/part-1.csv", "day/part-2.csv", "day/sub/part-3.csv"},
	} {
		objects, err := Inputs(t.Context(), store, marker, glob)
		var names []string
		for _, object := range objects {
			names = append(names, object.Name)
		}
		if err != nil || !slices.Equal(names, want) {
			t.Errorf("files %q gave %q (%v), want %q", glob, names, err, want)
		}
	}
	for glob, want := range map[string]string{"*.tsv": "no file matches", "sub/*": "late.json is newer than its marker", "many/*": "more than 10000"} {
		if _, err := Inputs(t.Context(), store, marker, glob); fault.ClassOf(err) != fault.ClassPermanent || !strings.Contains(err.Error(), want) {
			t.Errorf("files %q gave %v, want %q", glob, err, want)
		}
	}
}

func TestLostGenerationIsNeverReplacedByTheLiveOne(t *testing.T) {
	env := testenv.Start(t)
	env.CreateBucket("uploads")
	object := env.Upload("gs://uploads/a.csv", []byte("live"))
	object.Generation--
	store, err := env.Store()
	testenv.Must(t, err)
	_, err = Files(store, []blob.Object{object})[0].Open(t.Context())
	if fault.ClassOf(err) != fault.ClassPermanent || !strings.Contains(err.Error(), "overwritten or deleted") {
		t.Errorf("got %v", err)
	}
}

func TestOneJobForEachMatchingPipeline(t *testing.T) {
	cfg, err := config.Parse([]byte(`
project: acme-ads
subscription: jobs
state: {instance: serving, files: "gs://files/state"}
pipelines:
  copy: {match: "gs://uploads/**/*.csv", to: {instance: serving, table: t, family: a}}
  lists:
    match: gs://uploads/{day}/{segment}.csv
    mode: snapshot
    series: [segment]
    to: {instance: serving, table: t, family: b, qualifiers: {member: "{segment}"}}
`), t.TempDir())
	testenv.Must(t, err)
	for _, c := range []struct {
		name, only string
		want       []string
	}{
		{"monday/a#b.csv", "", []string{"copy ", "lists lists/a%23b"}},
		{"tuesday/a#b.csv", "lists", []string{"lists lists/a%23b"}},
		{"a.csv", "lists", nil},
		{"a.txt", "", nil},
	} {
		var got []string
		for _, job := range Jobs(cfg, objectAt(c.name, 1), c.only) {
			got = append(got, job.Pipeline+" "+job.Series)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s gave pipelines and series %q, want %q", c.name, got, c.want)
		}
	}
}
