package serve

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics has a registry of its own, so that a program may have several servers. No label comes
// from a request, so the number of series is bounded.
type metrics struct {
	registry                        *prometheus.Registry
	requests                        *prometheus.CounterVec
	queued                          *prometheus.GaugeVec
	latencies, waits, runs, batches *prometheus.HistogramVec
}

type modelMetrics struct {
	requests                        *prometheus.CounterVec
	queued                          prometheus.Gauge
	latencies, waits, runs, batches prometheus.Observer
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory, byModel, seconds := promauto.With(registry), []string{"model"}, prometheus.ExponentialBuckets(100e-6, 2, 19)
	histogram := func(name, help string, buckets []float64) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, byModel)
	}
	return &metrics{
		registry:  registry,
		requests:  factory.NewCounterVec(prometheus.CounterOpts{Name: "trident_requests_total", Help: "Inference requests, by HTTP status."}, []string{"model", "code"}),
		queued:    factory.NewGaugeVec(prometheus.GaugeOpts{Name: "trident_queued_requests", Help: "Requests that wait for a batch."}, byModel),
		latencies: histogram("trident_request_seconds", "Time from a request's headers to the end of its successful answer.", seconds),
		waits:     histogram("trident_queue_seconds", "Time that a request waited for its batch.", seconds),
		runs:      histogram("trident_run_seconds", "Time of one call of the engine, with its transfers.", seconds),
		batches:   histogram("trident_batch_rows", "Rows in one call of the engine.", prometheus.ExponentialBuckets(1, 2, 9)),
	}
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (m *metrics) of(model string) *modelMetrics {
	return &modelMetrics{
		requests: m.requests.MustCurryWith(prometheus.Labels{"model": model}), queued: m.queued.WithLabelValues(model),
		latencies: m.latencies.WithLabelValues(model), waits: m.waits.WithLabelValues(model),
		runs: m.runs.WithLabelValues(model), batches: m.batches.WithLabelValues(model),
	}
}

func (m *modelMetrics) answered(status int, took time.Duration) {
	m.requests.WithLabelValues(strconv.Itoa(status)).Inc()
	if status == http.StatusOK {
		m.latencies.Observe(took.Seconds())
	}
}
