package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/pipeline/internal/decoding"
	"github.com/trident-compiler/trident/tensor"
)

// A cachedDecoder has a cache of [slots, heads, context, depth] for each layer's keys and values. A call takes
// a flat list of tokens, so prompts and single tokens share its products with no padding. Only attention
// sees them in a grid, with a row for each slot, and it skips the empty cells as it skips hidden keys.
type cachedDecoder struct {
	engine  *engine.Engine
	session *engine.Session
	slots   int
}

const emptyCell = -1

func (s *source) cachedDecoder(n network, slots, context int) (_ decoding.Model, vocabulary int, err error) {
	d := n.Decoder
	zeros, err := tensor.New(tensor.Float32, slots, d.KeyHeads, context, d.Depth)
	if err != nil {
		return nil, 0, explainCache(err)
	}
	caches := make([][2]frontend.Value, d.Layers)
	for i := range caches {
		caches[i] = [2]frontend.Value{frontend.State(fmt.Sprint("keys.", i), zeros), frontend.State(fmt.Sprint("values.", i), zeros)}
	}
	// rows and columns say where each token is in the grid, and the grid which token is in each cell.
	forward := func(ids, positions, rows, columns, grid, wanted frontend.Value) frontend.Value {
		keys, own := frontend.Range(0, context, 1), frontend.Where(grid.Equal(emptyCell), -1, positions.Take(0, grid)).Unsqueeze(1, 3)
		masks := map[int]frontend.Value{0: keys.LessEqual(own)} // by window
		store := func(cache, x frontend.Value) frontend.Value {
			return cache.Becomes(cache.PutAt(frontend.MergeReplace, x.Index(0, 0), rows, frontend.Range(0, d.KeyHeads, 1).Unsqueeze(1), positions))
		}
		attend := func(layer int, q, k, v frontend.Value, o frontend.AttentionOptions) frontend.Value {
			if masks[o.Window].IsZero() {
				masks[o.Window] = masks[0].And(keys.Greater(own.Sub(o.Window)))
			}
			q = q.Index(0, 0).Transpose(0, 1).Take(0, grid).Transpose(1, 2)
			y := frontend.Attention(q, store(caches[layer][0], k), store(caches[layer][1], v), frontend.AttentionOptions{Mask: masks[o.Window], Scale: o.Scale})
			return y.Transpose(1, 2).TakeAt(rows, columns).Transpose(0, 1).Unsqueeze(0)
		}
		hidden := d.Body(n.weights, ids.Unsqueeze(0), positions.Unsqueeze(0), attend)
		return d.Logits(n.weights, hidden.Index(0, 0).Take(0, wanted))
	}
	tokens := aot.Input{Min: []int{1}, Opt: []int{slots}, Max: []int{decoding.MaxStep}, DType: tensor.Int64, Dims: map[int]string{0: "tokens"}}
	grid := aot.Input{Min: []int{slots, 1}, Opt: []int{slots, 1}, Max: []int{slots, decoding.MaxStep}, DType: tensor.Int64}
	wanted := aot.Input{Min: []int{1}, Max: []int{slots}, DType: tensor.Int64}
	c := &cachedDecoder{slots: slots}
	c.engine, err = s.compile(frontend.Named(forward, "ids", "positions", "rows", "columns", "grid", "wanted"), tokens, tokens, tokens, tokens, grid, wanted)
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
	width := 0
	for _, feed := range feeds {
		width = max(width, len(feed.Tokens)-feed.From)
	}
	var ids, positions, rows, columns, wanted []int64
	grid := slices.Repeat([]int64{emptyCell}, c.slots*width)
	for _, feed := range feeds {
		for column, id := range feed.Tokens[feed.From:] {
			grid[feed.Slot*width+column] = int64(len(ids))
			ids, positions = append(ids, int64(id)), append(positions, int64(feed.From+column))
			rows, columns = append(rows, int64(feed.Slot)), append(columns, int64(column))
		}
		wanted = append(wanted, int64(len(ids)-1))
	}
	logits, err := runRows(context.Background(), c.session, vector(ids), vector(positions), vector(rows), vector(columns), integers{grid, []int{c.slots, width}}, vector(wanted))
	if err != nil {
		return nil, errors.Join(err, c.session.Reset())
	}
	return logits, nil
}

func (c *cachedDecoder) Close() error { return errors.Join(c.session.Close(), c.engine.Close()) }
