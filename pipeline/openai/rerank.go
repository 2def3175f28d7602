package openai

import (
	"math"
	"net/http"
	"strings"
)

// maxQueryBytes bounds a query's size times the number of texts, as it is read again with each.
const maxQueryBytes = 64 << 20

func (s *service) rerank(w http.ResponseWriter, r *http.Request) error {
	request := struct {
		Query      *string
		Texts      texts
		Truncate   bool
		Direction  string `json:"truncation_direction"`
		RawScores  bool   `json:"raw_scores"`
		ReturnText bool   `json:"return_text"`
	}{Direction: "right"}
	switch err := decode(r, &request); {
	case err != nil:
		return err
	case request.Query == nil || len(request.Texts) == 0:
		return badRequest("the request needs a query and some texts")
	case len(*request.Query) > maxQueryBytes/len(request.Texts):
		return badRequest("the query is too long for %d texts", len(request.Texts))
	case !strings.EqualFold(request.Direction, "right"):
		return badRequest("truncation_direction can only be right")
	}
	reranker := s.reranker
	if request.Truncate {
		reranker = reranker.Truncating()
	}
	matches, err := reranker.Rerank(r.Context(), *request.Query, request.Texts...)
	if err != nil {
		return err
	}
	ranks := make([]object, len(matches))
	for i, match := range matches {
		ranks[i] = object{"index": match.Index, "score": match.Logit}
		if !request.RawScores { // this protocol has a sigmoid, whatever the model's own activation
			ranks[i]["score"] = float32(1 / (1 + math.Exp(-float64(match.Logit))))
		}
		if request.ReturnText {
			ranks[i]["text"] = request.Texts[match.Index]
		}
	}
	return reply(w, http.StatusOK, ranks)
}
