package web

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/schemas"
)

const prefix = "etastream_"

func newRegistry(m *monitor.Monitor) *prometheus.Registry {
	r := prometheus.NewRegistry()
	r.MustRegister(collector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return r
}

// instrument counts and times the requests to /predict.
func instrument(r *prometheus.Registry, next http.Handler) http.Handler {
	seconds := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    prefix + "predict_duration_seconds",
		Help:    "Time taken to answer POST /predict, by HTTP status.",
		Buckets: prometheus.ExponentialBuckets(0.00025, 4, 9),
	}, []string{"code"})
	r.MustRegister(seconds)
	return promhttp.InstrumentHandlerDuration(seconds, next)
}

// collector reads the monitor at each scrape, so the series of a kernel or a
// partition ends when it does.
type collector struct{ monitor *monitor.Monitor }

// Describe names nothing, since which metrics exist depends on the job's state.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s, status := sink(out), c.monitor.Status()
	s.gauge("info", "Always 1; the label is the job's name.", 1, "name", status.Name)
	s.gauge("healthy", "1 while /healthz passes.", truth(status.Problem == ""))
	for _, kind := range schemas.TroubleKinds {
		present := slices.ContainsFunc(status.Troubles, func(t schemas.Trouble) bool { return t.Kind == kind })
		s.gauge("trouble", "1 while the job has this trouble.", truth(present), "kind", string(kind))
	}
	for level, n := range map[string]int64{"warning": status.Warnings, "error": status.Errors} {
		s.counter("log_records_total", "Warnings and errors logged by this process.", n, "level", level)
	}
	// Totals come from stored state. Zeros before it is loaded would read as a
	// reset, and the whole total would then count as new.
	if !status.Observed.IsZero() {
		s.progress(status)
	}
	if p := c.monitor.Live.Get(); p != nil {
		s.model(p.Update, status.Missing)
	}
}

type sink chan<- prometheus.Metric

func (s sink) progress(p monitor.Status) {
	s.counter("rows_total", "Rows trained on, or scored.", p.Rows)
	for reason, n := range p.RejectedRows {
		s.counter("rejected_rows_total", "Rows that could not be used.", n, "reason", reason)
	}
	s.counter("rejected_messages_total", "Messages sent to the rejects topic.", p.RejectedMessages)
	s.counter("lost_offsets_total", "Input offsets deleted before they were read.", p.LostOffsets)
	s.counter("filtered_rows_total", "Rows that data.where has not passed.", p.Filtered)
	s.counter("skipped_changes_total", "Changes that held no row, such as Debezium's deletes.", p.Skipped)
	for column, change := range p.Columns {
		s.gauge("column_changed", "1 for a column that has come, gone or changed its type since the warm-up.", 1, "column", column, "change", change)
	}
	s.counter("drifts_total", "Drifts detected.", int64(p.Drifts))
	s.counter("basis_changes_total", "Changes of basis.", int64(p.Bases))
	s.counter("gate_holds_total", "Times that the gate held a model back.", p.GateHolds)
	for _, by := range []string{"gate", "rollback", "retrain"} {
		s.gauge("held", "1 while newer models are being held back.", truth(p.Held == by), "by", by)
	}
	for partition, lag := range p.Lag {
		s.gauge("lag_messages", "Messages not yet read, for this worker's partitions.", float64(lag), "partition", strconv.Itoa(partition))
	}
	for who, metrics := range map[string]schemas.Metrics{"live": p.Live, "learner": p.Learner} {
		for name, v := range metrics {
			s.gauge("held_metric", "Quality on recent rows while newer models are held back.", v, "metric", name, "predictor", who)
		}
	}
	if p.Join != nil || p.Shares {
		s.gauge("waiting_events", "Events that wait on this worker for their label or their deadline.", float64(p.Waiting))
	}
	if p.Join != nil {
		s.gauge("label_lag_messages", "Messages of the label topic not yet read.", float64(p.LabelLag))
		s.join(p.Join, p.JoinTotals)
	}
}

func (s sink) join(j *schemas.Join, totals monitor.JoinTotals) {
	s.gauge("pending_labels", "Labels that wait for their event, their time or the deadline.", float64(j.Pending))
	for outcome, n := range totals.Outcomes {
		s.counter("labels_total", "What became of events and labels.", n, "outcome", outcome)
	}
	s.counter("late_labels_total", "Unmatched labels whose event had stopped waiting.", totals.Late)
	s.counter("withheld_events_total", "Expired events that did not get the default, since their labels may have been lost.", totals.Withheld)
	s.counter("mistimed_rows_total", "Events and labels whose time is far from those around them.", totals.Mistimed)
	buckets, count, sum := map[float64]uint64{}, uint64(0), 0.0
	for i := range 26 { // up to a year
		if i < len(j.Delays) {
			count += uint64(j.Delays[i])
			sum += float64(j.Delays[i]) * math.Ldexp(0.75, i) // the middle of the bucket
		}
		buckets[math.Ldexp(1, i)] = count
	}
	delays := prometheus.NewDesc(prefix+"label_delay_seconds", "Event time from an event to its label; the sum is an estimate.", nil, nil)
	s <- prometheus.MustNewConstHistogram(delays, count, sum, buckets)
	s.gauge("event_clock_seconds", "The event time that the job has reached.", j.Clock)
	s.gauge("label_clock_seconds", "The time up to which the labels have been read.", j.LabelClock)
	s.gauge("history_keys", "Keys in the history.", float64(j.Keys))
	s.counter("history_evicted_total", "Keys evicted from the history.", j.Evicted)
}

func (s sink) model(u *schemas.Update, missing map[string]float64) {
	s.gauge("model_version", "Version of the live model.", float64(u.Version))
	s.gauge("model_rows", "Rows that the live model was trained on.", float64(u.Rows))
	s.gauge("lambda", "Strength of the live model's penalty.", u.Lambda)
	s.gauge("no_better_than_constant", "1 while the live model does no better than a constant on recent rows.", truth(u.NoBetterThanConstant))
	if !u.Created.IsZero() {
		s.gauge("model_age_seconds", "Time since the live model was made.", time.Since(u.Created).Seconds())
	}
	if u.Gap != nil {
		s.gauge("window_gap", "Duality gap of the live model on a window of recent rows.", *u.Gap)
	}
	for column, rise := range u.Importance {
		s.gauge("importance", "Rise in the live model's loss when a column is shuffled.", rise, "column", column)
	}
	for name, column := range u.Columns {
		share, watched := missing[name]
		if !watched {
			share = column.Missing
		}
		s.gauge("column_missing_share", "Share of recent rows that lack a column.", share, "column", name)
	}
	for _, w := range monitor.Weights(u) {
		s.gauge("eta", "Weight of a kernel in the live model.", w.Eta, "kernel", w.Kernel)
	}
	for who, metrics := range map[string]schemas.Metrics{"model": u.Recent, "constant": u.RecentConstant, "uniform": u.RecentUniform} {
		for name, v := range metrics {
			s.gauge("prediction_metric", "Quality on recent rows, scored before training on them.", v, "metric", name, "predictor", who)
		}
	}
}

func (s sink) counter(name, help string, n int64, labels ...string) {
	s.send(prometheus.CounterValue, name, help, float64(n), labels)
}

func (s sink) gauge(name, help string, v float64, labels ...string) {
	s.send(prometheus.GaugeValue, name, help, v, labels)
}

// send takes labels as names and values in turn.
func (s sink) send(kind prometheus.ValueType, name, help string, v float64, labels []string) {
	pairs := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		pairs[labels[i]] = string([]rune(labels[i+1])) // one label that is not UTF-8 would fail the scrape
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+name, help, nil, pairs), kind, v)
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
