package tables

import (
	"context"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/protobuf/types/known/emptypb"
)

// adminAPI lists each call that it allows, so that none can change a table unjournalled.
type adminAPI struct {
	adminpb.UnimplementedBigtableTableAdminServer
	server *Server
}

func (a adminAPI) CreateTable(_ context.Context, req *adminpb.CreateTableRequest) (*adminpb.Table, error) {
	t, err := a.server.create(req)
	if err != nil {
		return nil, err
	}
	return t.describe()
}

func (a adminAPI) GetTable(_ context.Context, req *adminpb.GetTableRequest) (*adminpb.Table, error) {
	t, err := a.server.table(req.Name)
	if err != nil {
		return nil, err
	}
	return t.describe()
}

func (a adminAPI) ListTables(_ context.Context, req *adminpb.ListTablesRequest) (*adminpb.ListTablesResponse, error) {
	a.server.mu.Lock()
	defer a.server.mu.Unlock()
	response := &adminpb.ListTablesResponse{}
	for _, name := range slices.Sorted(maps.Keys(a.server.tables)) {
		if strings.HasPrefix(name, req.Parent+"/tables/") {
			response.Tables = append(response.Tables, &adminpb.Table{Name: name})
		}
	}
	return response, nil
}

func (a adminAPI) DeleteTable(_ context.Context, req *adminpb.DeleteTableRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, a.server.delete(req.Name)
}

func (a adminAPI) ModifyColumnFamilies(_ context.Context, req *adminpb.ModifyColumnFamiliesRequest) (*adminpb.Table, error) {
	t, err := a.server.table(req.Name)
	if err != nil {
		return nil, err
	}
	if err := t.administer(kindModifyFamilies, req); err != nil {
		return nil, err
	}
	return t.describe()
}

func (a adminAPI) DropRowRange(_ context.Context, req *adminpb.DropRowRangeRequest) (*emptypb.Empty, error) {
	t, err := a.server.table(req.Name)
	if err != nil {
		return nil, err
	}
	return &emptypb.Empty{}, t.administer(kindDropRows, req)
}
