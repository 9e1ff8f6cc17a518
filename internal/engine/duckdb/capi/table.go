package capi

/*
#include <stdint.h>
#include <stdlib.h>

void jaguchiBindTable(void *info);
void jaguchiStartScan(void *info);
void jaguchiScan(void *info, void *chunk);
void jaguchiRelease(void *cell);
*/
import "C"

import (
	"fmt"
	"runtime/cgo"
	"unsafe"

	duck "github.com/duckdb/duckdb-go-bindings"

	"github.com/jaguchi/jaguchi/internal/cells"
)

// Table is text that Go supplies to SQL, in VARCHAR columns c0, c1 and so on.
type Table struct {
	Columns int
	Rows    int64
	// Scan starts a pass over some columns. Each call of next gives at most
	// 2,048 rows of valid UTF-8, and none at the end.
	Scan func(columns []int) (next func() (*cells.Batch, error))
}

type scan struct {
	db    *DB
	next  func() (*cells.Batch, error)
	space []byte
}

type registered struct {
	Table
	db *DB
}

// Register makes table the result of the table function name().
func (db *DB) Register(name string, table Table) error {
	f := duck.CreateTableFunction()
	defer duck.DestroyTableFunction(&f)
	duck.TableFunctionSetName(f, name)
	duck.TableFunctionSetExtraInfo(f, hold(&registered{table, db}), C.jaguchiRelease)
	duck.TableFunctionSetBind(f, C.jaguchiBindTable)
	duck.TableFunctionSetInit(f, C.jaguchiStartScan)
	duck.TableFunctionSetFunction(f, C.jaguchiScan)
	duck.TableFunctionSupportsProjectionPushdown(f, true)
	if duck.RegisterTableFunction(db.conn, f) != duck.StateSuccess {
		return fmt.Errorf("register the table function %s with DuckDB", name)
	}
	return nil
}

//export jaguchiBindTable
func jaguchiBindTable(pointer unsafe.Pointer) {
	info := duck.BindInfo{Ptr: pointer}
	table := held[registered](duck.BindGetExtraInfo(info))
	varchar := duck.CreateLogicalType(duck.TypeVarchar)
	defer duck.DestroyLogicalType(&varchar)
	for i := range table.Columns {
		duck.BindAddResultColumn(info, fmt.Sprint("c", i), varchar)
	}
	duck.BindSetCardinality(info, duck.IdxT(table.Rows), true)
}

//export jaguchiStartScan
func jaguchiStartScan(pointer unsafe.Pointer) {
	info := duck.InitInfo{Ptr: pointer}
	table := held[registered](duck.InitGetExtraInfo(info))
	var columns []int
	for i := range duck.InitGetColumnCount(info) {
		column := duck.InitGetColumnIndex(info, i)
		if column >= duck.IdxT(table.Columns) {
			break // a placeholder, when only the number of rows matters
		}
		columns = append(columns, int(column))
	}
	duck.InitSetMaxThreads(info, 1)
	duck.InitSetInitData(info, hold(&scan{db: table.db, next: table.Scan(columns)}), C.jaguchiRelease)
}

//export jaguchiScan
func jaguchiScan(pointer, output unsafe.Pointer) {
	info, chunk := duck.FunctionInfo{Ptr: pointer}, duck.DataChunk{Ptr: output}
	s := held[scan](duck.FunctionGetInitData(info))
	batch, err := s.next()
	if err != nil {
		s.db.scanErr = err
		duck.FunctionSetError(info, err.Error())
		return
	}
	if batch.Rows > 0 {
		for i := range batch.Vectors {
			s.space = setStrings(duck.DataChunkGetVector(chunk, duck.IdxT(i)), &batch.Vectors[i], batch.Rows, s.space)
		}
	}
	duck.DataChunkSetSize(chunk, duck.IdxT(batch.Rows))
}

// hold lets C keep a Go value until it calls jaguchiRelease.
func hold[T any](value *T) unsafe.Pointer {
	cell := C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(cell) = cgo.NewHandle(value)
	return cell
}

func held[T any](cell unsafe.Pointer) *T { return (*cgo.Handle)(cell).Value().(*T) }

//export jaguchiRelease
func jaguchiRelease(cell unsafe.Pointer) {
	(*cgo.Handle)(cell).Delete()
	C.free(cell)
}
