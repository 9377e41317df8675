package feed

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/message"
)

var (
	labelPartition = message.Partition{Labels: true}
	noID           = &encode.Fault{Reason: encode.NoID, Column: "ref", Cause: "the id is missing"}
	notYet         = &encode.Fault{Reason: encode.NoLabel, Column: "y", Pending: true}
)

func labelRejects() (*Rejects, *strings.Builder) {
	cfg := &config.Config{Labels: config.Labels{Input: "labels", ID: "ref", Time: "at"}}
	cfg.Data.Labels, cfg.Kafka.MaxRejectShare = []string{"y"}, 0.5
	log := new(strings.Builder)
	return NewRejects(cfg, nil, slog.New(slog.NewTextHandler(log, nil))), log
}

// faultsOf gives so many rows the faults in turn, of which nil is none.
func faultsOf(rows int, inTurn ...*encode.Fault) (faults encode.Faults) {
	for i := range rows {
		faults.Add(i, inTurn[i%len(inTurn)])
	}
	return faults
}

func bookMessages(r *Rejects, from message.Partition, messages, rows int, inTurn ...*encode.Fault) {
	for range messages {
		m := &message.Message{Partition: from, Rows: rows, Taken: rows}
		r.rows(m, &table.Batch{Rows: rows}, faultsOf(rows, inTurn...))
		r.message(m)
	}
}

func bookRun(r *Rejects, rows int, inTurn ...*encode.Fault) {
	m := &message.Message{Partition: labelPartition, Run: make([]kafka.Record, rows), Rows: rows, Taken: rows}
	r.run(m, &table.Batch{Rows: rows}, faultsOf(rows, inTurn...))
	r.message(m)
}

func TestWhenLabelsAreInTrouble(t *testing.T) {
	undecodable := func(r *Rejects, messages, size int) {
		for range messages {
			r.message(&message.Message{Partition: labelPartition, Record: kafka.Record{Value: make([]byte, size)}, Refusal: errors.New("not JSON")})
		}
	}
	for name, c := range map[string]struct {
		book func(r *Rejects)
		key  string // empty for no trouble
	}{
		"3 large":               {func(r *Rejects) { bookMessages(r, labelPartition, 3, 500, noID) }, "labels.id"},
		"2 large":               {func(r *Rejects) { bookMessages(r, labelPartition, 2, 500, noID) }, ""},
		"20 small":              {func(r *Rejects) { bookMessages(r, labelPartition, 20, 1, noID) }, "labels.id"},
		"a run of 20":           {func(r *Rejects) { bookRun(r, 20, &encode.Fault{Reason: encode.BadTime, Column: "at"}) }, "labels.time"},
		"no label":              {func(r *Rejects) { bookRun(r, 20, &encode.Fault{Reason: encode.NoLabel, Column: "y"}) }, "data.label"},
		"5 small":               {func(r *Rejects) { bookRun(r, 5, noID) }, ""},
		"two thirds":            {func(r *Rejects) { bookRun(r, 90, noID, noID, nil) }, ""},
		"all but the pending":   {func(r *Rejects) { bookMessages(r, labelPartition, 3, 500, noID, notYet) }, "labels.id"},
		"a run with pending":    {func(r *Rejects) { bookRun(r, 40, noID, notYet) }, "labels.id"},
		"events":                {func(r *Rejects) { bookMessages(r, message.Partition{}, 30, 500, noID) }, ""},
		"3 large and undecoded": {func(r *Rejects) { undecodable(r, 3, 20_000) }, "labels.format"},
		"3 small and undecoded": {func(r *Rejects) { undecodable(r, 3, 60) }, ""},
	} {
		r, _ := labelRejects()
		bookRun(r, 1000, nil)
		c.book(r)
		bookMessages(r, message.Partition{}, 1000, 10, nil)
		trouble, troubled := r.LabelTrouble()
		if troubled != (c.key != "") || troubled != trouble.Grave || !strings.Contains(trouble.Text, c.key) {
			t.Errorf("%s: the trouble is %+v, want one with %q", name, trouble, c.key)
		}
		bookMessages(r, labelPartition, 1, 500, nil)
		if trouble, troubled := r.LabelTrouble(); troubled {
			t.Errorf("%s: after sound labels there is still %+v", name, trouble)
		}
	}
}

func TestAPendingLabelIsNoReject(t *testing.T) {
	r, log := labelRejects()
	bookRun(r, 300, notYet)
	bookMessages(r, labelPartition, 300, 5, notYet)
	if r.meter.count > 0 || len(r.unsent) > 0 || log.Len() > 0 || r.LabelFailure() != nil {
		t.Errorf("%d messages are measured, %d are set aside, and the log has %q", r.meter.count, len(r.unsent), log)
	}
}

func TestWhenAFileHasTooManyRejects(t *testing.T) {
	unlabelled := &encode.Fault{Reason: encode.NoLabel}
	for name, c := range map[string]struct {
		limit        float64
		rows         int
		inTurn       []*encode.Fault
		stops, atEnd bool
	}{
		"a third":        {0.5, 3000, []*encode.Fault{nil, nil, noID}, false, false},
		"two thirds":     {0.5, 3000, []*encode.Fault{nil, noID, noID}, true, true},
		"a short file":   {0.5, 30, []*encode.Fault{nil, noID, noID}, false, true},
		"without labels": {0.5, 3000, []*encode.Fault{nil, unlabelled, unlabelled}, false, false},
		"all allowed":    {1, 3000, []*encode.Fault{noID}, false, false},
	} {
		r := &FileRejects{Limit: c.limit}
		r.add("past.csv", &table.Batch{Rows: c.rows}, faultsOf(c.rows, c.inTurn...))
		if err := r.TooManySoFar(); (err != nil) != c.atEnd {
			t.Errorf("%s: at the end, %v", name, err)
		}
		r.add("next.csv", &table.Batch{Rows: 5000}, nil)
		if err := r.TooMany(); (err != nil) != c.stops {
			t.Errorf("%s: after sound rows, %v", name, err)
		}
	}
}
