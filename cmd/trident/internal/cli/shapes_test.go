package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var typedShapes = map[string]string{
	"x:4x196x768,mask:4x196":       "mask:4x196,x:4x196x768",
	" 'x' : 4 X 3 × 2 , ":          "x:4x3x2",
	"\ufeff“input:0”:1x2\r\n":      "input:0:1x2",
	"y:2 x 3\r\nx:4\r\nx1:1":       "x:4,x1:1,y:2x3",
	"a:2x3 'b c':scalar; d:1*2":    "a:2x3,b c:scalar,d:1x2",
	"x:[1, 3,224] y:(5,),z:[]":     "x:1x3x224,y:5,z:scalar",
	"input:0 : 1x2":                "input:0:1x2",
	`"temperature:scalar,empty:0"`: "empty:0,temperature:scalar",
}

func TestShapesAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range typedShapes {
		var list shapeList
		if err := list.Set(text); err != nil || list.String() != want {
			t.Errorf("%q: got %q, %v; want %q", text, &list, err, want)
		}
	}
	for text, want := range map[string]string{
		"4x3": "no input name", "x:4x-1": `"-1" is not a size`, "x:4x": "not a size", "x:2,3": "no input name", "x:4 x -1": "not a size", "x:[2,-1]": "not a size", "x:1,x:2": "twice", "x:99999999999999999999": "not a size",
	} {
		if err := new(shapeList).Set(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q in it", text, err, want)
		}
	}
}

func TestAnExactNameBeatsAWildcard(t *testing.T) {
	got, err := shapeList{"past.*.key": {1}, "past.0.key": {2}}.byInput([]string{"past.0.key", "past.1.key", "past.key"})
	if diff := cmp.Diff([][]int{{2}, {1}, nil}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func FuzzShapeListsSurviveTheirText(f *testing.F) {
	for text := range typedShapes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var list, again shapeList
		if list.Set(text) != nil {
			return
		}
		_, _ = (&rangeFlags{min: list, max: list}).byInput([]string{"x", "mask", ""})
		if err := again.Set(list.String()); err != nil || again.String() != list.String() {
			t.Errorf("%q prints as %q, which reads as %q, %v", text, &list, &again, err)
		}
	})
}
