package tables

import (
	"errors"
	"fmt"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// decodeAdmin decodes any record but a batch of rows.
func decodeAdmin(k kind, payload []byte) (proto.Message, error) {
	var request proto.Message
	switch k {
	case kindCreateTable:
		request = &adminpb.CreateTableRequest{}
	case kindModifyFamilies:
		request = &adminpb.ModifyColumnFamiliesRequest{}
	case kindDropRows:
		request = &adminpb.DropRowRangeRequest{}
	default:
		return nil, fmt.Errorf("its kind, %d, is unknown", k)
	}
	return request, proto.Unmarshal(payload, request)
}

// readSchema returns the name of a journal's table, and an emulator with its
// families and no rows. It checks every record.
func readSchema(j *journal) (name string, schema *emulator, err error) {
	if schema, err = newEmulator(); err != nil {
		return "", nil, err
	}
	err = j.read(func(k kind, payload []byte) error {
		if k == kindMutateRows {
			return nil
		}
		request, err := decodeAdmin(k, payload)
		if err != nil {
			return err
		}
		if create, ok := request.(*adminpb.CreateTableRequest); ok {
			name = tableName(create)
		}
		return schema.administer(request)
	})
	if err == nil && name == "" {
		err = j.unusable(errors.New("it names no table"))
	}
	if err != nil {
		schema.close()
		return "", nil, err
	}
	return name, schema, nil
}

// readRows returns an emulator with the rows whose keys are wanted, or all of
// them if wanted is nil. It shows what it applies to churn.
func readRows(j *journal, table string, wanted map[string]bool, churn *churn) (*emulator, error) {
	rows, err := newEmulator()
	if err != nil {
		return nil, err
	}
	err = j.read(func(k kind, payload []byte) error {
		if k != kindMutateRows {
			request, err := decodeAdmin(k, payload)
			if err != nil {
				return err
			}
			churn.administered(request)
			return rows.administer(withoutGC(request))
		}
		batch := &bigtablepb.MutateRowsRequest{TableName: table}
		if wanted != nil {
			if payload = keepEntries(payload, wanted); len(payload) == 0 {
				return nil
			}
		}
		if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(payload, batch); err != nil {
			return err
		}
		churn.wrote(batch.Entries)
		_, _ = rows.mutate(batch) // Whatever fails now failed the first time too.
		return nil
	})
	if err != nil {
		rows.close()
		return nil, err
	}
	return rows, nil
}

// keepEntries cuts an encoded batch down to the entries of the wanted rows,
// without the cost of decoding the rest. A journalled batch holds only
// entries, and an entry starts with its key.
func keepEntries(batch []byte, wanted map[string]bool) (kept []byte) {
	for len(batch) > 0 {
		entry, size := firstField(batch)
		if key, _ := firstField(entry); wanted[string(key)] {
			kept = append(kept, batch[:size]...)
		}
		batch = batch[size:]
	}
	return kept
}

// firstField returns the bytes of a message's first field, and where it ends.
func firstField(message []byte) (value []byte, end int) {
	if _, _, tag := protowire.ConsumeTag(message); tag > 0 {
		if value, size := protowire.ConsumeBytes(message[tag:]); size > 0 {
			return value, tag + size
		}
	}
	return nil, len(message)
}
