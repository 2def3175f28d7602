package serve

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/trident-compiler/trident/tensor"
)

// A request is a decoded body. Its inputs are in the engine's order, and may share the body's memory.
type request struct {
	id     string
	inputs []*tensor.Tensor
	wanted []wantedOutput
}

type wantedOutput struct {
	index  int
	binary bool
}

// An answer is what a model gave for a request.
type answer struct {
	model   *model
	id      string
	wanted  []wantedOutput
	outputs []*tensor.Tensor
}

func (s *Server) infer(w http.ResponseWriter, r *http.Request, m *model) {
	x, err := s.begin(w, r)
	defer x.end()
	if err == nil {
		err = x.inferOverHTTP(m)
	}
	if m.metrics.answered(statusOf(err), time.Since(x.started)); err != nil {
		x.end()
		s.refuse(w, r, err)
	}
}

// inferOverHTTP writes nothing if it returns an error.
func (x *exchange) inferOverHTTP(m *model) error {
	if err := m.places.check(); err != nil { // so that a request which is turned away costs no memory
		return err
	}
	body, err := x.receive()
	if err != nil {
		return err
	}
	text, binary, err := splitBody(x.r.Header, body)
	if err != nil {
		return err
	}
	// Two bytes of JSON can be an element of eight, and its strings are copied.
	a, err := x.compute(m.name, 5*len(text)+len(binary), func(m *model) (*request, error) { return m.decode(text, binary) })
	if err != nil {
		return err
	}
	return x.sendOverHTTP(a)
}

// compute is the part of an inference that both protocols share. decode may take up to mostBytes.
// The answer lasts as long as the exchange, which then holds nothing else.
func (x *exchange) compute(name string, mostBytes int, decode func(*model) (*request, error)) (_ *answer, err error) {
	defer func() {
		if errors.Is(err, context.DeadlineExceeded) {
			err = errorf(http.StatusServiceUnavailable, "the request was not computed within the limit of %v", x.config.Timeout)
		}
	}()
	m, err := x.use(name)
	if err != nil {
		return nil, err
	}
	x.hold(m.users.Done)
	if err := m.places.take(); err != nil {
		return nil, err
	}
	x.hold(m.places.give)
	parsing, err := x.inputs.take(x.ctx, int64(mostBytes))
	if err != nil {
		return nil, err
	}
	request, err := decode(m)
	if err == nil {
		x.hold(parsing.split(bytesOf(request.inputs)).release)
	}
	if parsing.release(); err != nil {
		return nil, err
	}
	c, err := x.call(m, request)
	if err != nil {
		return nil, err
	}
	x.releaseAll()
	x.hold(c.memory.release)
	return &answer{m, request.id, request.wanted, c.outputs}, nil
}

func bytesOf(tensors []*tensor.Tensor) (total int64) {
	for _, t := range tensors {
		total += int64(len(t.Bytes()))
	}
	return total
}

// call takes room for the answer, and waits for a worker to give it.
func (x *exchange) call(m *model, r *request) (*call, error) {
	// Joined to others, shapes that the engine refuses might pass, or fail them all.
	shapes, err := m.engine.OutputShapes(r.inputs...)
	if err != nil {
		return nil, err
	}
	c := &call{ctx: x.ctx, inputs: r.inputs, done: make(chan struct{})}
	if c.claim, err = x.answers.take(x.ctx, m.answerBytes(r, shapes)); err != nil {
		return nil, err
	}
	c.rows, c.limit = m.rowsOf(r.inputs)
	c.arrived = time.Now()
	m.queue.add(c)
	select {
	case <-c.done:
		return c, c.err
	case <-x.ctx.Done():
	}
	if m.queue.withdraw(c) {
		c.claim.release()
	} else {
		x.working = c.done
		x.hold(func() { c.memory.release() })
	}
	return nil, x.ctx.Err()
}
