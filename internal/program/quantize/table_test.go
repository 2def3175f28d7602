package quantize

import "testing"

func TestAnEndThatIsNullOrMissingIsNotTakenForZero(t *testing.T) {
	for layer, valid := range map[string]bool{`{"min": 0, "max": 1}`: true, `{"min": null, "max": 1}`: false, `{"min": -1}`: false, `null`: false} {
		if _, err := Decode([]byte(`{"format": "Trident calibration cache", "version": 1, "layers": {"a": ` + layer + `}}`)); (err == nil) != valid {
			t.Errorf("%s gave %v", layer, err)
		}
	}
}

func TestDamagedCentresAreRefused(t *testing.T) {
	for centres, valid := range map[string]bool{"gD8=": true, "gA==": false, "gH8=": false, "/38=": false} { // 1, half a number, infinity, NaN
		text := `{"format": "Trident calibration cache", "version": 2, "layers": {"a": {"min": 0, "max": 1, "centres": "` + centres + `"}}}`
		if _, err := Decode([]byte(text)); (err == nil) != valid {
			t.Errorf("%s gave %v", centres, err)
		}
	}
}
