// This program calls each entry of api with zero values, and lists the calls that panic.
package main

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/tensor"
)

var status int

func main() {
	for name, entry := range api {
		value := reflect.ValueOf(entry)
		if value.Kind() == reflect.Func {
			call(name, value)
			continue
		}
		for method := range value.Type().Methods() {
			call(name+"{}."+method.Name, reflect.New(value.Type().Elem()).Method(method.Index))
			// A method with a value for its receiver cannot see a nil pointer, and an error is never one.
			if _, byValue := value.Type().Elem().MethodByName(method.Name); !byValue && !strings.HasPrefix(name, "diag.") {
				call(name+"(nil)."+method.Name, reflect.Zero(value.Type()).Method(method.Index))
			}
		}
	}
	call("aot.Compile with nil pointers", reflect.ValueOf(func() { _, _ = aot.Compile(nil, (*aot.Input)(nil), (*aot.Profile)(nil)) }))
	call("tensor.WriteNPY of a tensor", reflect.ValueOf(func() {
		x, _ := tensor.New(tensor.Float32, 1)
		_ = tensor.WriteNPY(nil, x)
	}))
	os.Exit(status)
}

// exempt matches what a model calls while it is traced, where a panic becomes the entry point's error,
// and the methods that package onnxgo has from gonum, whose contract is to panic.
var exempt = regexp.MustCompile(`^frontend\.|^frontend_custom\.Apply|\.(Forward|Resume|Attend)$|^frontend_onnxgo.*(Node|Edge|From|To)`)

func call(name string, function reflect.Value) {
	if exempt.MatchString(name) {
		return
	}
	defer func() {
		if r := recover(); r != nil {
			fmt.Printf("%s: %.100v\n", name, r)
			status = 1
		}
	}()
	for _, ctx := range []context.Context{context.Background(), nil} {
		var args []reflect.Value
		for in := range function.Type().Ins() {
			if args = append(args, reflect.Zero(in)); in == reflect.TypeFor[context.Context]() && ctx != nil {
				args[len(args)-1] = reflect.ValueOf(ctx)
			}
		}
		if last := len(args) - 1; function.Type().IsVariadic() {
			function.Call(args[:last])
			args[last] = reflect.Zero(args[last].Type().Elem())
		}
		function.Call(args)
	}
}
