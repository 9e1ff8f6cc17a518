package simbq

import (
	"cmp"
	"encoding/json"
	"net/http"

	bq "google.golang.org/api/bigquery/v2"
)

func (s *Server) routes() http.Handler {
	const (
		project = " /bigquery/v2/projects/{project}"
		table   = project + "/datasets/{dataset}/tables/{table}"
	)
	mux := http.NewServeMux()
	mux.Handle("POST"+project+"/jobs", answer(s.insertJob))
	mux.Handle("GET"+project+"/jobs/{job}", answer(s.getJob))
	mux.Handle("POST"+project+"/jobs/{job}/cancel", answer(s.cancelJob))
	mux.Handle("GET"+project+"/datasets/{dataset}", answer(s.getDataset))
	mux.Handle("GET"+table, answer(s.getTable))
	mux.Handle("PATCH"+table, answer(s.patchTable))
	mux.Handle("DELETE"+table, answer(s.deleteTable))
	return mux
}

// answer writes a method's result or error in the API's JSON.
func answer[T any](method func(*http.Request) (T, error)) http.HandlerFunc {
	type problem struct {
		Code    int             `json:"code"`
		Message string          `json:"message"`
		Errors  []bq.ErrorProto `json:"errors"`
	}
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := method(r)
		w.Header().Set("Content-Type", "application/json")
		if err == nil {
			_ = json.NewEncoder(w).Encode(result)
			return
		}
		f := failureOf(err)
		w.WriteHeader(f.httpStatus())
		if f.reason != "" {
			_ = json.NewEncoder(w).Encode(map[string]problem{"error": {f.httpStatus(), f.message, []bq.ErrorProto{{Reason: f.reason, Message: f.message}}}})
		}
	}
}

func decode[T any](r *http.Request) (*T, error) {
	body := new(T)
	if err := json.NewDecoder(r.Body).Decode(body); err != nil {
		return nil, failf("invalid", "Invalid JSON payload: %v", err)
	}
	return body, nil
}

func (s *Server) insertJob(r *http.Request) (*bq.Job, error) {
	request, err := decode[bq.Job](r)
	if err != nil {
		return nil, err
	}
	j, err := s.insert(request)
	if err != nil {
		return nil, err
	}
	return s.resource(j), nil
}

// findJob is as strict as BigQuery: in another location, a job does not exist.
func (s *Server) findJob(r *http.Request, at Point) (*job, error) {
	name := jobName{r.URL.Query().Get("location"), r.PathValue("job")}
	s.mu.Lock()
	j, entry := s.jobs[name], Job{ID: name.id}
	if j != nil {
		entry = j.Job
	}
	s.mu.Unlock()
	err := s.strike(at, entry)
	if err == nil && j == nil {
		err = failf("notFound", "Not found: Job %s.%s", name.location, name.id)
	}
	return j, err
}

func (s *Server) getJob(r *http.Request) (*bq.Job, error) {
	j, err := s.findJob(r, AtGet)
	if err != nil {
		return nil, err
	}
	return s.resource(j), nil
}

func (s *Server) cancelJob(r *http.Request) (*bq.JobCancelResponse, error) {
	j, err := s.findJob(r, AtCancel)
	if err != nil {
		return nil, err
	}
	defer j.cancel()
	return &bq.JobCancelResponse{Job: s.resource(j)}, nil
}

func (s *Server) getDataset(r *http.Request) (*bq.Dataset, error) {
	return &bq.Dataset{
		DatasetReference: &bq.DatasetReference{ProjectId: r.PathValue("project"), DatasetId: r.PathValue("dataset")},
		Location:         cmp.Or(s.options.Location, "US"),
	}, nil
}

func tableIn(r *http.Request) tableName {
	return tableName{r.PathValue("dataset"), r.PathValue("table")}
}

func (s *Server) getTable(r *http.Request) (*bq.Table, error) {
	name := tableIn(r)
	t, err := s.findTable(name)
	if err != nil {
		return nil, err
	}
	return &bq.Table{
		TableReference: &bq.TableReference{ProjectId: r.PathValue("project"), DatasetId: name.dataset, TableId: name.id},
		Schema:         &bq.TableSchema{Fields: t.schema},
		NumRows:        t.rows,
		ExpirationTime: t.expires.Load(),
	}, nil
}

// patchTable sets the expiry, and nothing else.
func (s *Server) patchTable(r *http.Request) (*bq.Table, error) {
	patch, err := decode[bq.Table](r)
	if err != nil {
		return nil, err
	}
	resource, err := s.getTable(r)
	if err != nil || patch.ExpirationTime == 0 {
		return resource, err
	}
	t, err := s.findTable(tableIn(r))
	if err != nil {
		return nil, err
	}
	t.expires.Store(patch.ExpirationTime)
	resource.ExpirationTime = patch.ExpirationTime
	return resource, nil
}

func (s *Server) deleteTable(r *http.Request) (struct{}, error) {
	return struct{}{}, s.dropTable(r.Context(), tableIn(r))
}
