package blob_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

func start(t *testing.T) (*testenv.Env, blob.Store) {
	env := testenv.Start(t)
	env.CreateBucket("files")
	store, err := env.Store()
	testenv.Must(t, err)
	return env, store
}

func expectContent(t *testing.T, store blob.Store, ref blob.Ref, want string) {
	t.Helper()
	r, err := store.Open(t.Context(), ref)
	testenv.Must(t, err)
	defer r.Close()
	if got, err := io.ReadAll(r); err != nil || string(got) != want {
		t.Errorf("%+v holds %q (%v), want %q", ref, got, err, want)
	}
}

func TestOpenReadsThePinnedGeneration(t *testing.T) {
	env, store := start(t)
	for _, name := range []string{"a.csv", "視聴者/a b#1?x=%2F+.csv"} {
		old := env.Upload("gs://files/"+name, []byte("old"))
		env.Upload("gs://files/"+name, []byte("new"))
		expectContent(t, store, old.Ref, "old")
		expectContent(t, store, blob.Ref{Bucket: "files", Name: name}, "new")
	}
}

func TestOpenUndoesContentEncodingAndNothingElse(t *testing.T) {
	env, store := start(t)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte("rows"))
	testenv.Must(t, errors.Join(err, w.Close()))
	env.StorageServer.CreateObject(fakestorage.Object{
		ObjectAttrs: fakestorage.ObjectAttrs{BucketName: "files", Name: "a.csv", ContentEncoding: "gzip"}, Content: packed.Bytes(),
	})
	expectContent(t, store, blob.Ref{Bucket: "files", Name: "a.csv"}, "rows")
	expectContent(t, store, env.Upload("gs://files/a.csv.gz", packed.Bytes()).Ref, packed.String())
}

func TestWhatIsGoneIsAPermanentNotFound(t *testing.T) {
	env, store := start(t)
	stored := env.Upload("gs://files/a", nil)
	for _, ref := range []blob.Ref{{Bucket: "files", Name: "b"}, {Bucket: "other", Name: "a"}, {Bucket: "files", Name: "a", Generation: stored.Generation + 1}} {
		_, statErr := store.Stat(t.Context(), ref)
		_, openErr := store.Open(t.Context(), ref)
		for _, err := range []error{statErr, openErr} {
			if !errors.Is(err, blob.ErrNotFound) || fault.ClassOf(err) != fault.ClassPermanent {
				t.Errorf("%+v: %v", ref, err)
			}
		}
	}
	testenv.Must(t, store.Delete(t.Context(), blob.Ref{Bucket: "files", Name: "b"}))
}

func TestFailedPutAndDeleteLeaveNoObject(t *testing.T) {
	env, store := start(t)
	for _, name := range []string{"in/b", "in/a", "in/deleted", "out/c"} {
		env.Upload("gs://files/"+name, []byte("x"))
	}
	folder, broken := blob.Ref{Bucket: "files", Name: "in/"}, errors.New("broken")
	testenv.Must(t, store.Delete(t.Context(), folder.Join("deleted")))
	err := store.Put(t.Context(), folder.Join("half"), func(w io.Writer) error {
		_, err := w.Write([]byte("half"))
		return errors.Join(err, broken)
	})
	var names []string
	for object, err := range store.List(t.Context(), folder) {
		testenv.Must(t, err)
		names = append(names, object.Name)
	}
	if !errors.Is(err, broken) || !slices.Equal(names, []string{"in/a", "in/b"}) {
		t.Errorf("Put returned %v, and the folder holds %q", err, names)
	}
}
