package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"time"

	"cloud.google.com/go/bigtable/bttest"
	"github.com/fsouza/fake-gcs-server/fakestorage"
	"google.golang.org/api/storage/v1"
	"google.golang.org/grpc"

	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/local/queue"
	"github.com/jaguchi/jaguchi/internal/sim/simbq"
	"github.com/jaguchi/jaguchi/internal/sim/simtable"
)

// serve is the process that stands in for Google Cloud. It prints its endpoints,
// then answers each line of input with the rows that the sink has taken.
func serve(data string) error {
	sink := simtable.Front{Table: table, Model: simtable.New(simtable.Config{}), Start: time.Now(), Discard: true}
	tables, err := bttest.NewServer("127.0.0.1:0", sink.ServerOption(), grpc.MaxRecvMsgSize(cloud.MaxMessageBytes))
	if err != nil {
		return err
	}
	messages, err := queue.Start()
	if err != nil {
		return err
	}
	buckets, err := fakestorage.NewServerWithOptions(fakestorage.Options{Scheme: "http", Host: "127.0.0.1", Writer: io.Discard})
	if err != nil {
		return err
	}
	buckets.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: ownBucket})
	mux := http.NewServeMux()
	mux.Handle("/", buckets.HTTPHandler())
	mux.Handle("GET /storage/v1/b/"+uploadBucket+"/o/{name...}", uploads(data))

	clients := &cloud.Clients{Project: project, Endpoints: cloud.Endpoints{
		PubSub:   messages.Addr,
		Bigtable: tables.Addr,
		Storage:  httptest.NewServer(mux).Listener.Addr().String(),
	}}
	store, err := clients.Store()
	if err != nil {
		return err
	}
	model, err := simbq.Start(simbq.Options{Store: store, Clients: clients})
	if err != nil {
		return err
	}
	defer model.Close()
	clients.Endpoints.BigQuery, clients.Endpoints.BigQueryStorage = model.Addr, model.StorageAddr

	out := json.NewEncoder(os.Stdout)
	err = out.Encode(clients.Endpoints)
	for in := bufio.NewScanner(os.Stdin); err == nil && in.Scan(); {
		err = out.Encode(sink.Report().Accepted)
	}
	return err
}

// uploads serves a folder as a bucket that has every generation of each file,
// under any prefix. So an upload is only a message, and no file is copied. As
// in Cloud Storage, a generation is its time of creation in microseconds.
type uploads string

func (dir uploads) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	file := filepath.Join(string(dir), path.Base(name))
	info, statErr := os.Stat(file)
	checksum, readErr := os.ReadFile(file + checksumSuffix)
	generation, err := strconv.ParseInt(r.FormValue("generation"), 10, 64)
	switch err := errors.Join(statErr, readErr, err); {
	case err != nil:
		http.Error(w, err.Error(), http.StatusNotFound)
	case r.FormValue("alt") == "media":
		w.Header().Set("X-Goog-Hash", "crc32c="+string(checksum)) // so that the client checks it
		w.Header().Set("X-Goog-Generation", r.FormValue("generation"))
		http.ServeFile(w, r, file)
	default:
		_ = json.NewEncoder(w).Encode(storage.Object{
			Bucket: uploadBucket, Name: name, Generation: generation, Size: uint64(info.Size()),
			TimeCreated: time.UnixMicro(generation).Format(time.RFC3339Nano),
		})
	}
}
