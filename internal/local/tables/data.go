package tables

import (
	"cmp"
	"context"
	"strings"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// dataAPI lists each call that it allows, so that none can change a table unjournalled.
type dataAPI struct {
	bigtablepb.UnimplementedBigtableServer
	server *Server
}

func (dataAPI) PingAndWarm(context.Context, *bigtablepb.PingAndWarmRequest) (*bigtablepb.PingAndWarmResponse, error) {
	return &bigtablepb.PingAndWarmResponse{}, nil
}

func (d dataAPI) ReadRows(req *bigtablepb.ReadRowsRequest, stream bigtablepb.Bigtable_ReadRowsServer) error {
	var keys [][]byte
	if len(req.GetRows().GetRowRanges()) == 0 {
		keys = req.GetRows().GetRowKeys()
	}
	return answer(d.server, req.TableName, keys, stream, func(e *emulator, out replies[bigtablepb.ReadRowsResponse]) error {
		return e.ReadRows(req, out)
	})
}

func (d dataAPI) SampleRowKeys(req *bigtablepb.SampleRowKeysRequest, stream bigtablepb.Bigtable_SampleRowKeysServer) error {
	return answer(d.server, req.TableName, nil, stream, func(e *emulator, out replies[bigtablepb.SampleRowKeysResponse]) error {
		return e.SampleRowKeys(req, out)
	})
}

func answer[T any](s *Server, table string, keys [][]byte, stream grpc.ServerStreamingServer[T], read func(*emulator, replies[T]) error) error {
	t, err := s.table(table)
	if err != nil {
		return err
	}
	all, err := query(stream.Context(), t, keys, read)
	for i := 0; i < len(all) && err == nil; i++ {
		err = stream.Send(all[i])
	}
	return err
}

func (d dataAPI) MutateRow(ctx context.Context, req *bigtablepb.MutateRowRequest) (*bigtablepb.MutateRowResponse, error) {
	_, err := d.CheckAndMutateRow(ctx, &bigtablepb.CheckAndMutateRowRequest{
		TableName: req.TableName, RowKey: req.RowKey, TrueMutations: req.Mutations, FalseMutations: req.Mutations,
	})
	return &bigtablepb.MutateRowResponse{}, err
}

func (d dataAPI) CheckAndMutateRow(ctx context.Context, req *bigtablepb.CheckAndMutateRowRequest) (*bigtablepb.CheckAndMutateRowResponse, error) {
	if len(req.TrueMutations)+len(req.FalseMutations) == 0 {
		return nil, status.Error(codes.InvalidArgument, "no mutations provided")
	}
	t, err := d.server.table(req.TableName)
	if err != nil {
		return nil, err
	}
	return t.mutateRow(ctx, req)
}

func (d dataAPI) MutateRows(req *bigtablepb.MutateRowsRequest, stream bigtablepb.Bigtable_MutateRowsServer) error {
	t, err := d.tableFor(req)
	if err != nil {
		return err
	}
	response, err := t.mutateRows(req)
	if err != nil {
		return err
	}
	return stream.Send(response)
}

// tableFor returns the table of a batch, first creating whatever the batch
// needs: a user's own EXPORT DATA statement declares its destination nowhere else.
func (d dataAPI) tableFor(req *bigtablepb.MutateRowsRequest) (*table, error) {
	t, err := d.server.table(req.TableName)
	if err != nil {
		parent, id, _ := strings.Cut(req.TableName, "/tables/")
		if t, err = d.server.create(&adminpb.CreateTableRequest{Parent: parent, TableId: id}); status.Code(err) == codes.AlreadyExists {
			t, err = d.server.table(req.TableName)
		}
	}
	if err != nil {
		return nil, err
	}
	schema, err := t.describe()
	if err != nil {
		return nil, err
	}
	added := map[string]bool{"": true}
	for _, entry := range req.Entries {
		for _, mutation := range entry.Mutations {
			family := cmp.Or(mutation.GetSetCell().GetFamilyName(), mutation.GetDeleteFromColumn().GetFamilyName())
			if schema.ColumnFamilies[family] != nil || added[family] {
				continue
			}
			added[family] = true
			if err := t.administer(kindModifyFamilies, createFamily(t.name, family)); err != nil && status.Code(err) != codes.AlreadyExists {
				return nil, err
			}
		}
	}
	return t, nil
}

func createFamily(table, family string) *adminpb.ModifyColumnFamiliesRequest {
	return &adminpb.ModifyColumnFamiliesRequest{Name: table, Modifications: []*adminpb.ModifyColumnFamiliesRequest_Modification{{
		Id: family, Mod: &adminpb.ModifyColumnFamiliesRequest_Modification_Create{Create: &adminpb.ColumnFamily{}},
	}}}
}
