package pipeline

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/pipeline/internal/decoding"
	"github.com/trident-compiler/trident/tensor"
)

// An exportedDecoder runs an ONNX language model. Its past has one length for a whole batch, so each
// conversation has a session, and they take turns. A model without a past reads the whole text for each token.
type exportedDecoder struct {
	engine    *engine.Engine
	sessions  []*engine.Session
	keepsPast bool
}

func (s *source) exportedDecoder(path string, slots, context int) (_ decoding.Model, vocabulary int, err error) {
	module, err := onnx.Load(path)
	if err != nil {
		return nil, 0, err
	}
	d := &exportedDecoder{keepsPast: slices.ContainsFunc(module.Signature().Inputs, func(in frontend.Input) bool { return strings.HasPrefix(in.Name, "past") })}
	if d.keepsPast {
		if module, err = onnx.Load(path, onnx.KeepPast(1, context)); err != nil {
			return nil, 0, err
		}
	}
	// seen has a one for each token, old or new.
	forward := func(ids, seen frontend.Value) frontend.Value {
		past := seen.Size(0).Sub(ids.Size(0))
		return callONNX(module, []string{"logits"}, map[string]frontend.Value{
			"input_ids": ids.Unsqueeze(0), "attention_mask": seen.Unsqueeze(0), "use_cache_branch": past.Value().Greater(0).Reshape(1),
			"position_ids": frontend.Range(0, ids.Size(0), 1).Add(past).Unsqueeze(0),
		}).Index(1, -1)
	}
	tokens := aot.Input{Min: []int{1}, Opt: []int{1}, Max: []int{context}, DType: tensor.Int64}
	if !d.keepsPast {
		tokens.Dims = map[int]string{0: "length"}
	}
	if d.engine, err = s.compile(frontend.Named(forward, "ids", "seen"), tokens, tokens); err != nil {
		return nil, 0, err
	}
	for range slots {
		session, err := d.engine.NewSession()
		if err != nil {
			return nil, 0, errors.Join(explainCache(err), d.Close())
		}
		d.sessions = append(d.sessions, session)
	}
	return d, d.engine.Outputs()[0].Shape[1], nil
}

func (d *exportedDecoder) Step(feeds []decoding.Feed) (logits [][]float32, _ error) {
	for _, feed := range feeds {
		session := d.sessions[feed.Slot]
		if !d.keepsPast {
			feed.From = 0
		} else if feed.From == 0 {
			if err := session.Reset(); err != nil {
				return nil, err
			}
		}
		var ids []int64
		for _, id := range feed.Tokens[feed.From:] {
			ids = append(ids, int64(id))
		}
		rows, err := runRows(context.Background(), session, vector(ids), vector(slices.Repeat([]int64{1}, len(feed.Tokens))))
		if err != nil {
			return nil, err
		}
		logits = append(logits, rows[0])
	}
	return logits, nil
}

func (d *exportedDecoder) Close() (err error) {
	for _, session := range d.sessions {
		err = errors.Join(err, session.Close())
	}
	return errors.Join(err, d.engine.Close())
}
