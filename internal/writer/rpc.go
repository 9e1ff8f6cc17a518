package writer

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/url"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// Table is where rows go.
type Table struct {
	Conn                                *grpc.ClientConn
	Project, Instance, Name, AppProfile string
}

func (t Table) path() string {
	return "projects/" + t.Project + "/instances/" + t.Instance + "/tables/" + t.Name
}

// header returns the fields of a request other than its entries.
func (t Table) header() []byte {
	return appendBytes(appendBytes(nil, requestTable, []byte(t.path())), requestProfile, []byte(t.AppProfile))
}

// route adds the headers that steer a call to the table and ask for RateLimitInfo.
func (t Table) route(ctx context.Context) context.Context {
	const rateLimit, rateLimit2 = 3, 5 // fields of FeatureFlags
	flags := appendVarint(appendVarint(nil, rateLimit, 1), rateLimit2, 1)
	return metadata.AppendToOutgoingContext(ctx,
		"x-goog-request-params", "table_name="+url.QueryEscape(t.path())+"&app_profile_id="+url.QueryEscape(t.AppProfile),
		"google-cloud-resource-prefix", t.path(),
		"bigtable-features", base64.URLEncoding.EncodeToString(flags))
}

// call is one MutateRows RPC, for the first entries of a batch. It is also that
// RPC's codec, which is how the generated stub comes to send ready-made bytes.
type call struct {
	batch *batch
	// results has a code for each entry sent.
	results []result
	// entryErrors holds the first message seen with each code.
	entryErrors map[codes.Code]string
	hint        *bigtablepb.RateLimitInfo
	// err is why some entries may be unanswered.
	err error
}

// result is an entry's status code plus one, or 0 while it is unanswered.
type result uint8

const unanswered, written result = 0, 1

func (r result) code() codes.Code { return codes.Code(r - 1) }

var errMalformed = errors.New("malformed MutateRows reply")

// mutate sends the first n entries. An entry is written only if a reply says so.
func mutate(ctx context.Context, conn *grpc.ClientConn, b *batch, n int) *call {
	c := &call{batch: b, results: make([]result, n)}
	stream, err := bigtablepb.NewBigtableClient(conn).MutateRows(ctx, &bigtablepb.MutateRowsRequest{}, grpc.ForceCodecV2(c))
	for err == nil {
		err = stream.RecvMsg(c)
	}
	c.err = err
	if errors.Is(err, io.EOF) {
		c.err = status.Error(codes.Unavailable, "the reply left out some entries")
	}
	return c
}

// Name is empty so that the content type is that of any other call.
func (c *call) Name() string { return "" }

func (c *call) Marshal(any) (mem.BufferSlice, error) {
	return mem.BufferSlice{c.batch.lend(len(c.results))}, nil
}

// Unmarshal reads a MutateRowsResponse, allocating nothing for a written entry.
func (c *call) Unmarshal(data mem.BufferSlice, _ any) error {
	const responseEntry, responseHint = 1, 3
	buf := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buf.Free()
	for wire := buf.ReadOnlyData(); len(wire) > 0; {
		if index, size := plainSuccess(wire); size > 0 && index < len(c.results) {
			c.results[index], wire = written, wire[size:]
			continue
		}
		field, kind, size := protowire.ConsumeField(wire)
		if size < 0 {
			return errMalformed
		}
		if kind == protowire.BytesType && (field == responseEntry || field == responseHint) {
			if err := c.decode(wire[:size]); err != nil {
				return err
			}
		}
		wire = wire[size:]
	}
	return nil
}

// plainSuccess recognises the usual form of a written entry: an index of one or
// two bytes, then an empty status. Its size is 0 for anything else.
func plainSuccess(w []byte) (index, size int) {
	const entry, indexTag, statusTag = 1<<3 | delimited, 1 << 3, 2<<3 | delimited
	switch {
	case len(w) < 6 || w[0] != entry || w[2] != indexTag:
	case w[1] == 4 && w[3] < 0x80 && w[4] == statusTag && w[5] == 0:
		return int(w[3]), 6
	case w[1] == 5 && len(w) > 6 && w[3] >= 0x80 && w[4] < 0x80 && w[5] == statusTag && w[6] == 0:
		return int(w[3]&0x7f) | int(w[4])<<7, 7
	}
	return 0, 0
}

// decode reads one field of a reply the ordinary way.
func (c *call) decode(field []byte) error {
	var reply bigtablepb.MutateRowsResponse
	if proto.Unmarshal(field, &reply) != nil {
		return errMalformed
	}
	if reply.RateLimitInfo != nil {
		c.hint = reply.RateLimitInfo
	}
	for _, entry := range reply.Entries {
		if entry.Index < 0 || entry.Index >= int64(len(c.results)) {
			return errMalformed
		}
		code := codes.Code(entry.Status.GetCode())
		if code > codes.Unauthenticated {
			code = codes.Unknown
		}
		c.results[entry.Index] = result(code) + 1
		if _, seen := c.entryErrors[code]; !seen && code != codes.OK {
			if c.entryErrors == nil {
				c.entryErrors = map[codes.Code]string{}
			}
			c.entryErrors[code] = entry.Status.GetMessage()
		}
	}
	return nil
}
