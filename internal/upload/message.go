// Package upload turns messages into uploads, and uploads into jobs and files.
package upload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jaguchi/jaguchi/internal/blob"
)

// Event is what a message says.
type Event struct {
	// Object has Generation 0 if the message names none. Its Created is only a
	// hint, for a generation that can no longer be looked up.
	Object blob.Object
	// Pipeline, if set, is the only pipeline to run.
	Pipeline string
	// Ignored says why the message is not a job. It has few values, for counting.
	Ignored string
}

const (
	finalizedEvent        = "google.cloud.storage.object.v1.finalized"
	finalizedNotification = "OBJECT_FINALIZE"
	maxNameBytes          = 1024 // Cloud Storage's own limit
)

var (
	bucketName   = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,221}$`)
	pipelineName = regexp.MustCompile(`^[A-Za-z0-9_-]{0,63}$`)
)

// request is the plain message shape, and the part of an object's metadata that matters.
type request struct {
	Bucket      string      `json:"bucket"`
	Name        string      `json:"name"`
	Generation  json.Number `json:"generation,omitempty"` // Google sends both strings and numbers
	Pipeline    string      `json:"pipeline,omitempty"`
	TimeCreated string      `json:"timeCreated,omitempty"`
}

// Parse reads a CloudEvent, a Cloud Storage notification or a plain request.
func Parse(data []byte, attributes map[string]string) (Event, error) {
	if eventType := attributes["eventType"]; eventType != "" && attributes["bucketId"] != "" {
		if eventType != finalizedNotification {
			return Event{Ignored: "other_event"}, nil
		}
		return request{
			Bucket:      attributes["bucketId"],
			Name:        attributes["objectId"],
			Generation:  json.Number(attributes["objectGeneration"]),
			TimeCreated: attributes["eventTime"],
		}.event()
	}

	// A CloudEvent in binary mode has the object as its body, whatever happened to it.
	if eventType := attributes["ce-type"]; eventType != "" && eventType != finalizedEvent {
		return Event{Ignored: "other_event"}, nil
	}

	var body struct {
		request
		SpecVersion string          `json:"specversion"`
		Type        string          `json:"type"`
		Data        json.RawMessage `json:"data"`
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &body); err != nil {
		return Event{}, fmt.Errorf("not a JSON object with a bucket and a name: %w", err)
	}
	if body.SpecVersion == "" && (body.Type == "" || body.Data == nil) {
		return body.event()
	}
	if body.Type == "" {
		return Event{}, errors.New(`the CloudEvent has no "type"`)
	}
	if body.Type != finalizedEvent {
		return Event{Ignored: "other_event"}, nil
	}
	var object request
	if err := json.Unmarshal(body.Data, &object); err != nil {
		return Event{}, fmt.Errorf(`the CloudEvent's "data" is not an object: %w`, err)
	}
	return object.event()
}

func (r request) event() (Event, error) {
	generation, err := cmp.Or(r.Generation, "0").Int64()
	switch {
	case r.Bucket == "" || r.Name == "":
		return Event{}, errors.New(`it needs both "bucket" and "name"`)
	case !bucketName.MatchString(r.Bucket):
		return Event{}, fmt.Errorf("%.80q is not a bucket name", r.Bucket)
	case len(r.Name) > maxNameBytes || !utf8.ValidString(r.Name):
		return Event{}, fmt.Errorf("%.80q is not an object name: it must be UTF-8, of at most %d bytes", r.Name, maxNameBytes)
	case err != nil || generation < 0:
		return Event{}, fmt.Errorf("%.80q is not a generation", r.Generation)
	case !pipelineName.MatchString(r.Pipeline):
		return Event{}, fmt.Errorf("%.80q is not a pipeline name", r.Pipeline)
	}
	event := Event{Pipeline: r.Pipeline, Ignored: Ignorable(r.Name)}
	event.Object.Ref = blob.Ref{Bucket: r.Bucket, Name: r.Name, Generation: generation}
	// The time is only a hint, so one that the ledger could not store is left out.
	if created, err := time.Parse(time.RFC3339, r.TimeCreated); err == nil && created.Unix() > 0 && created.UTC().Year() <= 9999 {
		event.Object.Created = created.UTC()
	}
	return event, nil
}

// Ignorable says why an object is not an upload, or returns "".
func Ignorable(name string) string {
	switch {
	case strings.HasSuffix(name, "/"), strings.HasSuffix(name, "_$folder$"):
		return "folder"
	case strings.Contains(name, "gcloud/tmp/parallel_composite_uploads/"),
		strings.Contains(name, "gsutil/tmp/parallel_composite_uploads/"),
		strings.Contains(name, "gcs-go-sdk-pu-tmp/"):
		return "composite_part"
	}
	return ""
}
