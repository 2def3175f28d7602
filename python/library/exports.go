// Command library is the C library under the Python package, which is its only caller. It is built
// with -buildmode=c-shared, and is the only code of the project that needs cgo.
//
// Engines, contexts and results cross as handles. Every function that can fail returns JSON that
// trident_free releases: {"Result": ...} or {"Error": ...}. trident_run returns NULL for a plain success.
package main

// #include <stdint.h>
// #include <stdlib.h>
import "C"

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/cgo"
	"runtime/debug"
	"unsafe"
)

func main() {}

// answer does some work, and turns its result, its error or its panic into JSON.
func answer(work func() (any, error)) (text *C.char) {
	var reply struct {
		Result any
		Error  *failure
	}
	defer func() {
		if r := recover(); r != nil {
			reply.Error = explain(fmt.Errorf("internal error, please report it: %v\n%s", r, debug.Stack()))
		}
		if reply.Result != nil || reply.Error != nil {
			encoded, _ := json.Marshal(reply) // replies hold only text and integers
			text = C.CString(string(encoded))
		}
	}()
	if result, err := work(); err != nil {
		reply.Error = explain(err)
	} else {
		reply.Result = result
	}
	return nil
}

type job struct {
	ctx    context.Context
	cancel context.CancelFunc
}

//export trident_new_job
func trident_new_job() C.uintptr_t {
	ctx, cancel := context.WithCancel(context.Background())
	return C.uintptr_t(cgo.NewHandle(job{ctx, cancel}))
}

//export trident_cancel
func trident_cancel(handle C.uintptr_t) *C.char {
	return answer(func() (any, error) {
		cgo.Handle(handle).Value().(job).cancel()
		return nil, nil
	})
}

// trident_request does one of the verbs, which take their arguments as JSON. Without a job it cannot be cancelled.
//
//export trident_request
func trident_request(handle C.uintptr_t, verb, arguments *C.char) *C.char {
	return answer(func() (any, error) {
		ctx := context.Background()
		if handle != 0 {
			ctx = cgo.Handle(handle).Value().(job).ctx
		}
		var r request
		if err := json.Unmarshal([]byte(C.GoString(arguments)), &r); err != nil {
			return nil, err
		}
		return verbs[C.GoString(verb)](ctx, &r)
	})
}

// trident_run runs a call that the verb "prepare" gave. Its words are the stream, and then the
// address of each input and output.
//
//export trident_run
func trident_run(handle C.uintptr_t, words *C.uint64_t) *C.char {
	return answer(func() (any, error) {
		c := cgo.Handle(handle).Value().(*call)
		all := unsafe.Slice((*uint64)(unsafe.Pointer(words)), 1+len(c.arrays))
		return c.run(uintptr(all[0]), all[1:])
	})
}

//export trident_free
func trident_free(text *C.char) { C.free(unsafe.Pointer(text)) }
