package openai_test

import (
	"bufio"
	"encoding/json"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/pipetest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/pipeline"
	"github.com/trident-compiler/trident/pipeline/openai"
	"github.com/trident-compiler/trident/serve"
	"github.com/trident-compiler/trident/target"
)

const token = "secret"

type service struct {
	*testing.T
	url string
}

func start(t *testing.T, folder string) service {
	model := kit.Open(pipeline.Open(t.Context(), folder, pipeline.Options{Target: target.Target{Device: target.CPU}, Conversations: 2}))(t)
	server := httptest.NewServer(kit.Open(serve.NewWithRoutes(serve.Config{Token: token}, kit.Must(openai.Routes("org/model", model))(t)))(t))
	t.Cleanup(server.Close)
	return service{t, server.URL}
}

func (s service) post(path, body string) *http.Response {
	request := kit.Must(http.NewRequestWithContext(s.Context(), http.MethodPost, s.url+path, strings.NewReader(body)))(s)
	request.Header.Set("Authorization", "Bearer "+token)
	response := kit.Must(http.DefaultClient.Do(request))(s)
	s.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func ask[T any](s service, status int, path, body string) (answer T) {
	s.Helper()
	response := s.post(path, body)
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || response.StatusCode != status {
		s.Fatalf("%.200s gives status %d and %+v (%v)", body, response.StatusCode, answer, err)
	}
	return answer
}

type completion struct {
	Choices []struct {
		Message, Delta struct{ Role, Content string }
		Finish         string `json:"finish_reason"`
	}
}

func TestAStreamHasTheTextOfAWholeAnswer(t *testing.T) {
	s := start(t, pipetest.Llama(t, nil))
	const request = `{"messages": [{"role": "user", "content": [{"type": "text", "text": "hi"}]}], "max_tokens": 30, "temperature": 1.5, "seed": 0`
	want := ask[completion](s, http.StatusOK, "/v1/chat/completions", request+"}").Choices[0]
	var text, finish, last string
	for lines := bufio.NewScanner(s.post("/v1/chat/completions", request+`, "stream": true}`).Body); lines.Scan(); {
		var chunk completion
		if data, isEvent := strings.CutPrefix(lines.Text(), "data: "); isEvent {
			if last = data; json.Unmarshal([]byte(data), &chunk) == nil {
				text, finish = text+chunk.Choices[0].Delta.Content, chunk.Choices[0].Finish
			}
		}
	}
	if text == "" || text != want.Message.Content || finish != "length" || last != "[DONE]" {
		t.Errorf("the stream has %q, %q and %q, but the whole is %+v", text, finish, last, want)
	}
}

func TestRerankGivesSigmoidsUnlessAskedForRawScores(t *testing.T) {
	s := start(t, pipetest.BERT(t, pipetest.Settings{"architectures": []string{"BertForSequenceClassification"}}))
	type rank struct {
		Index int
		Score float64
		Text  string
	}
	texts, request := []string{"one", "two"}, `{"query": "which", "texts": ["one", "two"]`
	plain, raw := ask[[]rank](s, http.StatusOK, "/rerank", request+"}"), ask[[]rank](s, http.StatusOK, "/rerank", request+`, "raw_scores": true, "return_text": true}`)
	for i := range texts {
		if math.Abs(plain[i].Score-1/(1+math.Exp(-raw[i].Score))) > 1e-6 || raw[i].Text != texts[raw[i].Index] || plain[0].Score <= plain[1].Score {
			t.Errorf("the ranks are %v and %v", plain, raw)
		}
	}
	long := `{"query": "which", "texts": ["` + strings.Repeat("a", pipetest.Positions) + `"]`
	ask[any](s, http.StatusBadRequest, "/rerank", long+"}")
	ask[any](s, http.StatusOK, "/rerank", long+`, "truncate": true}`)
}

func TestABadRequestIsExplained(t *testing.T) {
	embedder, generator := start(t, pipetest.BERT(t, nil)), start(t, pipetest.Llama(t, nil))
	type refusal struct{ Error struct{ Message string } }
	for _, c := range []struct {
		service
		path, body, phrase string
	}{
		{embedder, "/v1/embeddings", `{"input": `, "reading the request"},
		{embedder, "/v1/embeddings", `{"input": null}`, "no input"},
		{embedder, "/v1/embeddings", `{"input": [[1, 2]]}`, "token ids"},
		{embedder, "/v1/embeddings", `{"input": ["a", null]}`, "null"},
		{embedder, "/v1/embeddings", `{"input": [` + strings.Repeat(`"a",`, 3000) + `"a"]}`, "more than 2048"},
		{embedder, "/v1/embeddings", `{"input": "a", "dimensions": 99}`, "has 16"},
		{generator, "/v1/completions", `{"prompt": "a", "n": 2}`, "more than one choice"},
		{generator, "/v1/completions", `{"prompt": "a", "temperature": "hot"}`, "emperature"},
		{generator, "/v1/completions", `{"stream": true, "prompt": "` + strings.Repeat("a", 500) + `"}`, "too long"},
		{generator, "/v1/chat/completions", `{"messages": []}`, "no messages"},
		{generator, "/v1/chat/completions", `{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}`, "only text"},
	} {
		if got := ask[refusal](c.service, http.StatusBadRequest, c.path, c.body).Error.Message; !strings.Contains(got, c.phrase) {
			t.Errorf("%.100s gives %q", c.body, got)
		}
	}
	ask[refusal](embedder, http.StatusNotFound, "/v1/completions", `{"prompt": "a"}`)
}

func TestPeerClientOfOpenAIWorks(t *testing.T) {
	pipetest.RequireHub(t)
	pipetest.Python(t, "testdata/client.py", start(t, "sentence-transformers/all-MiniLM-L6-v2").url, start(t, "HuggingFaceTB/SmolLM2-135M-Instruct").url)
}
