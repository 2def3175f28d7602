package openai

import (
	"encoding/binary"
	"math"
	"net/http"
)

func (s *service) embed(w http.ResponseWriter, r *http.Request) error {
	request := struct {
		Input      texts
		Format     string `json:"encoding_format"`
		Dimensions *int
	}{Format: "float"}
	switch err := decode(r, &request); {
	case err != nil:
		return err
	case len(request.Input) == 0:
		return badRequest("the request has no input")
	case request.Format != "float" && request.Format != "base64":
		return badRequest("encoding_format is %.32q, but must be float or base64", request.Format)
	}
	vectors, tokens, err := s.embedder.EmbedAndCount(r.Context(), request.Input...)
	if err != nil {
		return err
	}
	data := make([]object, len(vectors))
	for i, vector := range vectors {
		if want := request.Dimensions; want != nil && (*want < 1 || *want > len(vector)) {
			return badRequest("dimensions is %d, but the model has %d", *want, len(vector))
		} else if want != nil {
			vector = shorten(vector, *want)
		}
		data[i] = object{"object": "embedding", "index": i, "embedding": vector}
		if request.Format == "base64" { // which is how bytes are encoded
			if data[i]["embedding"], err = binary.Append(nil, binary.LittleEndian, vector); err != nil {
				return err
			}
		}
	}
	return reply(w, http.StatusOK, object{"object": "list", "model": s.name, "data": data, "usage": object{"prompt_tokens": tokens, "total_tokens": tokens}})
}

// shorten keeps a vector's first elements, scaled to the length that the whole had.
func shorten(vector []float32, size int) []float32 {
	squares := func(v []float32) (sum float64) {
		for _, x := range v {
			sum += float64(x) * float64(x)
		}
		return max(sum, math.SmallestNonzeroFloat32)
	}
	scale := float32(math.Sqrt(squares(vector) / squares(vector[:size])))
	for i := range vector[:size] {
		vector[i] *= scale
	}
	return vector[:size]
}
