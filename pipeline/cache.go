package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/pipeline/internal/decoding"
	"github.com/trident-compiler/trident/tensor"
)

// A cachedDecoder keeps all its conversations in one cache, a stretch of it for each. A call takes a flat
// list of tokens, and a mask shows each only its own stretch. So prompts and single tokens share a call
// with no padding, and an idle slot costs nothing, as attention skips hidden keys.
type cachedDecoder struct {
	engine  *engine.Engine
	session *engine.Session
	context int
}

func (s *source) cachedDecoder(n network, slots, context int) (_ decoding.Model, vocabulary int, err error) {
	d := n.Decoder
	empty, err := tensor.New(tensor.Float32, 1, d.KeyHeads, slots*context, d.Depth)
	if err != nil {
		return nil, 0, explainCache(err)
	}
	caches := make([][2]frontend.Value, d.Layers)
	for i := range caches {
		caches[i] = [2]frontend.Value{frontend.State(fmt.Sprint("keys.", i), empty), frontend.State(fmt.Sprint("values.", i), empty)}
	}
	// starts says where each token's stretch begins, and wanted which tokens get logits.
	forward := func(ids, positions, starts, wanted frontend.Value) frontend.Value {
		cells, own := frontend.Range(0, slots*context, 1), starts.Add(positions).Unsqueeze(1)
		masks := map[int]frontend.Value{0: cells.GreaterEqual(starts.Unsqueeze(1)).And(cells.LessEqual(own))} // by window
		store := func(cache, x frontend.Value) frontend.Value {
			return cache.Becomes(cache.PutAlong(2, frontend.MergeReplace, own.Expand(x.Shape()), x))
		}
		hidden := d.Body(n.weights, ids.Unsqueeze(0), positions.Unsqueeze(0), func(layer int, q, k, v frontend.Value, o frontend.AttentionOptions) frontend.Value {
			if masks[o.Window].IsZero() {
				masks[o.Window] = masks[0].And(cells.Greater(own.Sub(o.Window)))
			}
			return frontend.Attention(q, store(caches[layer][0], k), store(caches[layer][1], v), frontend.AttentionOptions{Mask: masks[o.Window], Scale: o.Scale})
		})
		return d.Logits(n.weights, hidden.Index(0, 0).Take(0, wanted))
	}
	tokens := aot.Input{Min: []int{1}, Opt: []int{slots}, Max: []int{decoding.MaxStep}, DType: tensor.Int64, Dims: map[int]string{0: "tokens"}}
	c := &cachedDecoder{context: context}
	c.engine, err = s.compile(frontend.Named(forward, "ids", "positions", "starts", "wanted"), tokens, tokens, tokens, aot.Input{Min: []int{1}, Max: []int{slots}, DType: tensor.Int64})
	if err != nil {
		return nil, 0, err
	}
	if c.session, err = c.engine.NewSession(); err != nil {
		return nil, 0, errors.Join(explainCache(err), c.engine.Close())
	}
	return c, c.engine.Outputs()[0].Shape[1], nil
}

func explainCache(err error) error {
	return fmt.Errorf("making the cache: %w\n  fix: ask for a shorter context, or fewer conversations", err)
}

func (c *cachedDecoder) Step(feeds []decoding.Feed) ([][]float32, error) {
	var ids, positions, starts, wanted []int64
	for _, feed := range feeds {
		for position := feed.From; position < len(feed.Tokens); position++ {
			ids, positions, starts = append(ids, int64(feed.Tokens[position])), append(positions, int64(position)), append(starts, int64(feed.Slot*c.context))
		}
		wanted = append(wanted, int64(len(ids)-1))
	}
	logits, err := runRows(context.Background(), c.session, vector(ids), vector(positions), vector(starts), vector(wanted))
	if err != nil {
		return nil, errors.Join(err, c.session.Reset())
	}
	return logits, nil
}

func (c *cachedDecoder) Close() error { return errors.Join(c.session.Close(), c.engine.Close()) }
