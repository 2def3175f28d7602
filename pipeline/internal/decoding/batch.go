// Package decoding runs a language model for many conversations at once, and draws their tokens.
package decoding

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/trident-compiler/trident/engine"
)

const (
	// MaxStep is the most tokens in one step. A longer prompt takes several, so that it holds up no reply for long.
	MaxStep = 256
	// MaxSlots leaves room in a step for a prompt, beside a token of each reply.
	MaxSlots = MaxStep / 2
)

// A Feed is a conversation's tokens, of which its slot has seen those before From.
type Feed struct {
	Slot   int
	Tokens []int
	From   int
}

// A Model has a cache for each slot.
type Model interface {
	// Step returns the logits that follow each feed. It takes no context, as it serves several callers, and
	// a cancelled call would tear their cache. After an error, each slot starts again.
	Step(feeds []Feed) ([][]float32, error)
	Close() error
}

// A Request asks for at least one token, after a prompt of at least one.
type Request struct {
	Prompt    []int
	MaxTokens int
	Endings   []int
	Sampler   *Sampler
}

// A conversation is a request in progress. Once it has joined, only the batch's goroutine changes it.
type conversation struct {
	Request
	ctx  context.Context
	feed Feed
	out  chan int // with room for the whole reply, so that a slow reader holds up nobody
	err  error    // set before out is closed
}

// A Batch steps a model for as long as it has conversations, which join and leave between steps.
type Batch struct {
	model   Model
	joining chan *conversation
	active  []*conversation // oldest first
	free    []int           // slots

	closed  context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	close   func() error
}

// Start returns a batch, which owns the model.
func Start(model Model, slots int) *Batch {
	b := &Batch{model: model, joining: make(chan *conversation)}
	for slot := range slots {
		b.free = append(b.free, slots-1-slot)
	}
	b.closed, b.stop = context.WithCancel(context.Background())
	b.close = sync.OnceValue(model.Close)
	b.running.Go(b.run)
	return b
}

// Close ends all conversations with [engine.ErrClosed], and closes the model.
func (b *Batch) Close() error {
	b.stop()
	b.running.Wait()
	return b.close()
}

// Generate waits for a slot, and yields a reply's tokens. Leaving the loop or ending ctx frees the slot.
func (b *Batch) Generate(ctx context.Context, request Request) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		ctx, leave := context.WithCancel(ctx)
		defer leave()
		c := &conversation{Request: request, ctx: ctx, feed: Feed{Tokens: slices.Clone(request.Prompt)}, out: make(chan int, request.MaxTokens)}
		select {
		case b.joining <- c:
		case <-ctx.Done():
			yield(0, ctx.Err())
			return
		case <-b.closed.Done():
			yield(0, engine.ErrClosed)
			return
		}
		for id := range c.out {
			if ctx.Err() != nil {
				yield(0, ctx.Err())
				return
			} else if !yield(id, nil) {
				return
			}
		}
		if c.err != nil {
			yield(0, c.err)
		}
	}
}

func (b *Batch) run() {
	for b.closed.Err() == nil {
		for _, c := range slices.Clone(b.active) {
			if err := c.ctx.Err(); err != nil {
				b.end(c, err)
			}
		}
		if len(b.active) == 0 {
			select {
			case c := <-b.joining:
				b.admit(c)
			case <-b.closed.Done():
			}
		}
		for waiting := true; waiting && len(b.free) > 0; {
			select {
			case c := <-b.joining:
				b.admit(c)
			default:
				waiting = false
			}
		}
		b.step()
	}
	b.endAll(engine.ErrClosed)
}

func (b *Batch) admit(c *conversation) {
	last := len(b.free) - 1
	c.feed.Slot, b.free, b.active = b.free[last], b.free[:last], append(b.active, c)
}

func (b *Batch) end(c *conversation, err error) {
	b.active = slices.DeleteFunc(b.active, func(other *conversation) bool { return other == c })
	b.free, c.err = append(b.free, c.feed.Slot), err
	close(c.out)
}

func (b *Batch) endAll(err error) {
	for len(b.active) > 0 {
		b.end(b.active[0], err)
	}
}

// step gives each conversation one token, and what is left of MaxStep to the oldest prompts.
func (b *Batch) step() {
	members := slices.Clone(b.active)
	var feeds []Feed
	spare := MaxStep - len(b.active)
	for _, c := range b.active {
		feed := c.feed
		more := min(len(feed.Tokens)-feed.From-1, spare)
		feed.Tokens, spare = feed.Tokens[:feed.From+1+more], spare-more
		feeds = append(feeds, feed)
	}
	if feeds == nil {
		return
	}
	logits, err := b.model.Step(feeds)
	if err != nil {
		b.endAll(err)
		return
	}
	ids, errs := make([]int, len(members)), make([]error, len(members))
	var drawing sync.WaitGroup
	for i, c := range members {
		if c.feed.From = len(feeds[i].Tokens); c.feed.From == len(c.feed.Tokens) {
			drawing.Go(func() { ids[i], errs[i] = c.Sampler.Draw(logits[i], c.feed.Tokens) })
		}
	}
	drawing.Wait()
	for i, c := range members {
		if errs[i] != nil {
			b.end(c, errs[i])
		} else if c.feed.From == len(c.feed.Tokens) {
			c.feed.Tokens = append(c.feed.Tokens, ids[i])
			if c.out <- ids[i]; len(c.feed.Tokens)-len(c.Prompt) == c.MaxTokens || slices.Contains(c.Endings, ids[i]) {
				b.end(c, nil)
			}
		}
	}
}
