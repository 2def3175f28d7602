package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/pipeline/internal/arch"
	"github.com/trident-compiler/trident/pipeline/tokenizer"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// An encoder gives one row of numbers for each text. It sorts, pads and batches.
type encoder struct {
	engine    *engine.Engine
	tokenizer *tokenizer.Tokenizer
	longest   int // text, in tokens
	truncate  bool
	cutStart  bool
	batching  batching
	running   *semaphore.Weighted // batches, of all callers
}

// A batching is the size of batch that suits a device.
type batching struct {
	tokens   int     // in a batch, with its padding
	round    bool    // rows and lengths are padded to a few sizes, since a shape that recurs is replayed as one graph
	shortest float64 // text in a batch, as a part of the longest
	window   int     // texts that are tokenized and sorted together, while the last ones' batches run
	atOnce   int64   // batches
}

var (
	// A CPU's activations stay in its caches. It has no cores to spare for tokenizing, so it finds a bad text before any work.
	cpuBatching = batching{tokens: 1024, shortest: 0.75, window: math.MaxInt, atOnce: 2}
	gpuBatching = batching{tokens: 16384, round: true, window: 2048, atOnce: 4}
)

// pad returns the least size that will do, of 1, 2, 3, 4, 6, 8, 12, 16... units.
func (b batching) pad(size, unit int) int {
	if !b.round {
		return size
	}
	units := (size + unit - 1) / unit
	step := 1 << max(bits.Len(uint(units))-2, 0)
	return (units + step - 1) / step * step * unit
}

const maxRows = 512

// A textModel is model code that gives [batch, width].
type textModel func(arch.Weights, arch.Text) frontend.Value

// textNetwork is the network of a job on texts.
func (s *source) textNetwork() (network, error) {
	n, err := s.network()
	if err == nil {
		err = s.importONNX(&n)
	}
	if err == nil && n.Encode == nil {
		err = s.unfit("read text", "BertModel")
	}
	return n, err
}

// encoder compiles a model. cutAt, if not 0, is the length to which the model's own settings cut texts.
func (s *source) encoder(n network, model textModel, cutAt int) (*encoder, error) {
	settings, err := s.readSettings(tokenizerSettings)
	if err != nil {
		return nil, err
	}
	limit := cmp.Or(float64(cutAt), arch.Setting(settings, "model_max_length", float64(n.Positions))) // which is 1e30 for none
	e := &encoder{
		longest: int(max(min(limit, float64(n.Positions)), 1)), truncate: s.Truncate || cutAt != 0, batching: cpuBatching,
		cutStart: arch.OneOf(settings, "truncation_side", "right", "left") == "left",
	}
	if e.tokenizer, err = s.tokenizer(); err != nil {
		return nil, err
	}
	forward := func(ids, types, lengths frontend.Value) frontend.Value {
		rows := model(n.weights, arch.Text{IDs: ids, Types: types, Mask: frontend.Range(0, ids.Size(1), 1).Less(lengths.Unsqueeze(1))})
		if rows.Rank() != 2 {
			frontend.Failf("the model gives %v, and not one row for each text", rows)
		}
		return rows
	}
	tokens := aot.Input{
		Min: []int{1, 1}, Opt: []int{64, min(128, e.longest)}, Max: []int{maxRows, e.longest},
		DType: tensor.Int64, Dims: map[int]string{0: "batch", 1: "length"},
	}
	lengths := aot.Input{Min: tokens.Min[:1], Opt: tokens.Opt[:1], Max: tokens.Max[:1], DType: tensor.Int64, Dims: map[int]string{0: "batch"}}
	if e.engine, err = s.compile(frontend.Named(forward, "ids", "types", "lengths"), tokens, tokens, lengths); err != nil {
		return nil, err
	}
	report, err := e.engine.Report()
	if err != nil {
		return nil, errors.Join(err, e.close())
	}
	if report.Target.Device == target.CUDA {
		e.batching = gpuBatching
	}
	e.running = semaphore.NewWeighted(e.batching.atOnce)
	return e, nil
}

func (e *encoder) close() error {
	if e == nil {
		return nil
	}
	return e.engine.Close()
}

// tokenize encodes the texts from first up to end, each after the query if that is not nil.
func (e *encoder) tokenize(ctx context.Context, query *string, all []string, first, end int) ([]tokenizer.Encoding, error) {
	texts := all[first:end]
	options := tokenizer.Options{CutStart: e.cutStart}
	if e.truncate {
		options.MaxTokens = e.longest
	}
	if query != nil {
		clipped, err := clip(*query, e.longest, options)
		if query = &clipped; err != nil {
			return nil, inputError{fmt.Errorf("the query: %w", err)}
		}
	}
	encodings, errs := make([]tokenizer.Encoding, len(texts)), make([]error, len(texts))
	var group errgroup.Group
	workers := min(runtime.GOMAXPROCS(0), len(texts))
	for worker := range workers {
		group.Go(func() error {
			for i := worker; i < len(texts) && ctx.Err() == nil; i += workers {
				if encodings[i], errs[i] = e.tokenizeOne(query, texts[i], options); errs[i] != nil {
					break
				}
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return nil, inputError{fmt.Errorf("text %d of %d (%.24q): %w", first+i+1, len(all), texts[i], errs[i])}
	}
	return encodings, nil
}

func (e *encoder) tokenizeOne(query *string, text string, options tokenizer.Options) (encoding tokenizer.Encoding, err error) {
	if text, err = clip(text, e.longest, options); err == nil && query == nil {
		encoding, err = e.tokenizer.Encode(text, options)
	} else if err == nil {
		encoding, err = e.tokenizer.EncodePair(*query, text, options)
	}
	switch tokens := len(encoding.IDs); {
	case err != nil:
	case tokens == 0:
		err = errors.New("it has no tokens")
	case tokens > e.longest:
		err = fmt.Errorf("it is too long, with %d tokens where the model takes %d\n  fix: %s", tokens, e.longest, shortenFix)
	}
	return encoding, err
}

// encode returns each text's row, and the number of tokens in all.
func (e *encoder) encode(ctx context.Context, query *string, texts []string) (rows [][]float32, tokens int, err error) {
	if e == nil {
		return nil, 0, errNotMade
	}
	rows = make([][]float32, len(texts))
	group, running := errgroup.WithContext(ctx)
	for first := 0; first < len(texts) && err == nil; first += e.batching.window {
		var encodings []tokenizer.Encoding
		encodings, err = e.tokenize(running, query, texts, first, first+min(e.batching.window, len(texts)-first))
		order := make([]int, len(encodings))
		for i := range order {
			order[i], tokens = i, tokens+len(encodings[i].IDs)
		}
		slices.SortStableFunc(order, func(a, b int) int { return len(encodings[b].IDs) - len(encodings[a].IDs) })
		for len(order) > 0 && e.running.Acquire(running, 1) == nil {
			batch, length := e.nextBatch(encodings, order)
			order = order[len(batch):]
			into := rows[first:]
			group.Go(func() error {
				defer e.running.Release(1)
				return e.run(running, encodings, batch, length, into)
			})
		}
	}
	if err := cmp.Or(group.Wait(), err, ctx.Err()); err != nil {
		return nil, 0, err
	}
	return rows, tokens, nil
}

// nextBatch takes the first of order, which has the longest texts first, and returns their padded length.
func (e *encoder) nextBatch(encodings []tokenizer.Encoding, order []int) (batch []int, length int) {
	b := e.batching
	length = min(b.pad(len(encodings[order[0]].IDs), 16), e.longest)
	n := 1
	for n < min(len(order), maxRows) && b.pad(n+1, 1)*length <= b.tokens && float64(len(encodings[order[n]].IDs)) >= b.shortest*float64(length) {
		n++
	}
	return order[:n], length
}

func (e *encoder) run(ctx context.Context, encodings []tokenizer.Encoding, batch []int, length int, rows [][]float32) error {
	height := e.batching.pad(len(batch), 1)
	ids, types, lengths := make([]int64, height*length), make([]int64, height*length), slices.Repeat([]int64{1}, height)
	for row, i := range batch {
		lengths[row] = int64(len(encodings[i].IDs))
		for j, id := range encodings[i].IDs {
			ids[row*length+j], types[row*length+j] = int64(id), int64(encodings[i].Types[j])
		}
	}
	results, err := runRows(ctx, e.engine, integers{ids, []int{height, length}}, integers{types, []int{height, length}}, vector(lengths))
	if err != nil {
		return err
	}
	for row, i := range batch {
		rows[i] = results[row]
	}
	return nil
}
