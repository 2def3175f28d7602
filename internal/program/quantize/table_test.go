package quantize

import "testing"

func TestAnEndThatIsNullOrMissingIsNotTakenForZero(t *testing.T) {
	for layer, valid := range map[string]bool{`{"min": 0, "max": 1}`: true, `{"min": null, "max": 1}`: false, `{"min": -1}`: false, `null`: false} {
		if _, err := Decode([]byte(`{"format": "Trident calibration cache", "version": 1, "layers": {"a": ` + layer + `}}`)); (err == nil) != valid {
			t.Errorf("%s gave %v", layer, err)
		}
	}
}
