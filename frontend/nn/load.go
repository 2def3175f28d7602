package nn

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// LoadSafetensors sets the exported [frontend.Value] fields of a model, which must be a pointer or
// a slice, from a safetensors file, from the index file of a sharded checkpoint, or from a folder that
// holds either. The weights keep their names, by which an engine can replace them, and bf16 becomes float32.
//
// A weight's name is its path, joined by dots as in PyTorch: a field gives its name in lower snake
// case (OutProj is out_proj), an element of a slice or array its index, and an embedded struct
// nothing. Slices and pointers are followed as they are, so build the model's structure first.
// A tag changes this:
//
//	Query Linear         `nn:"self.q_proj"` // another name, which may hold dots
//	Bias  frontend.Value `nn:",optional"`   // the file need not have it
//	Table frontend.Value `nn:"-"`           // not from the file
//
// Tensors that the model does not name are not read. All missing names are reported together, in a
// [diag.FileError], and on any error the model is left as it was.
func LoadSafetensors(path string, model any) error {
	finder := slotFinder{visited: map[any]bool{}}
	finder.walk(reflect.ValueOf(model), "", false)
	if len(finder.slots) == 0 || finder.unsettable != nil {
		return &diag.ModelError{
			Op:      "LoadSafetensors",
			Problem: fmt.Sprintf("%T has no weights that can be set%s", model, strings.Join(finder.unsettable, ",")),
			Fix:     "export the Value fields, and hold the model, and each layer of a Sequential, by pointer",
		}
	}
	return asFileError(path, fill(path, finder.slots))
}

// A slot is a place in a model for a weight.
type slot struct {
	name     string
	value    *frontend.Value
	optional bool
}

func fill(path string, slots []slot) error {
	stored, err := openCheckpoint(path)
	defer stored.close()
	if err != nil {
		return err
	}
	if err := checkComplete(stored, slots); err != nil {
		return err
	}
	weights := map[string]frontend.Value{}
	for _, s := range slots {
		if _, present := stored.entries[s.name]; present && weights[s.name].IsZero() {
			t, err := stored.read(s.name)
			if err == nil && t.DType() == tensor.BFloat16 {
				t, err = t.Convert(tensor.Float32)
			}
			if err != nil {
				return err
			}
			weights[s.name] = frontend.Weight(s.name, t)
		}
	}
	for _, s := range slots {
		if weight, present := weights[s.name]; present {
			*s.value = weight
		}
	}
	return nil
}

// checkComplete lists what the file lacks, beside some of what it has to spare: the usual cause is
// another spelling.
func checkComplete(stored *checkpoint, slots []slot) error {
	const shown = 8
	var missing []string
	spare := maps.Clone(stored.entries)
	for _, s := range slots {
		if _, present := stored.entries[s.name]; !present && !s.optional {
			missing = append(missing, s.name)
		}
		delete(spare, s.name)
	}
	if missing == nil {
		return nil
	}
	hint := ""
	if names := slices.Sorted(maps.Keys(spare)); len(names) > 0 {
		hint = fmt.Sprintf("; it has %d that the model does not name, such as %s", len(names), strings.Join(names[:min(len(names), shown)], ", "))
	}
	return fmt.Errorf("the file lacks the weights %s%s", strings.Join(missing, ", "), hint)
}

type slotFinder struct {
	slots      []slot
	unsettable []string
	visited    map[any]bool // pointers: a layer used twice loads under its first name
}

func (f *slotFinder) walk(v reflect.Value, name string, optional bool) {
	switch v.Kind() {
	case reflect.Pointer:
		if key := [2]any{v.Type(), v.UnsafePointer()}; !f.visited[key] {
			f.visited[key] = true
			f.walk(v.Elem(), name, optional)
		}
	case reflect.Interface:
		f.walk(v.Elem(), name, optional)
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			f.walk(v.Index(i), join(name, strconv.Itoa(i)), optional)
		}
	case reflect.Struct:
		switch {
		case v.Type() != reflect.TypeFor[frontend.Value]():
			f.walkFields(v, name, optional)
		case v.CanSet():
			f.slots = append(f.slots, slot{name, v.Addr().Interface().(*frontend.Value), optional})
		default:
			f.unsettable = append(f.unsettable, " at "+name)
		}
	}
}

func (f *slotFinder) walkFields(v reflect.Value, prefix string, optional bool) {
	for field, value := range v.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("nn"), ",")
		if name == "-" || !field.IsExported() && !field.Anonymous {
			continue
		}
		if name == "" && !field.Anonymous {
			name = snakeCase(field.Name)
		}
		f.walk(value, join(prefix, name), optional || option == "optional")
	}
}

func join(prefix, name string) string { return strings.Trim(prefix+"."+name, ".") }

// snakeCase keeps initialisms and digits whole: QKVProj is qkv_proj, and BN1 is bn1.
func snakeCase(name string) string {
	var out []rune
	letters := []rune(name)
	for i, letter := range letters {
		if i > 0 && unicode.IsUpper(letter) && (!unicode.IsUpper(letters[i-1]) || i+1 < len(letters) && unicode.IsLower(letters[i+1])) {
			out = append(out, '_')
		}
		out = append(out, unicode.ToLower(letter))
	}
	return string(out)
}
