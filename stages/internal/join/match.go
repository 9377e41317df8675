package join

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/table"
)

// arrive takes a label whose time has come.
func (j *Join) arrive(label int64) {
	e := j.labels.at(label)
	event, known := j.byID[e.id()]
	_, repeat := j.earlyByID[e.id()]
	switch {
	case known && j.events.state(event) == waiting:
		j.match(event, label)
	case known && j.events.at(event).time() <= j.covered && j.events.state(event) == matched, !known && e.time() <= j.covered:
		j.counts.Backfilled++
		j.labels.move(label, closed)
	case known && j.events.state(event) == closed:
		j.refuse(label, j.events.at(event))
	case known || repeat:
		j.counts.Duplicate++
		j.labels.move(label, closed)
	default:
		j.labels.move(label, early)
		j.earlyByID[e.id()] = label
		j.orphans.push(due{e.time() + j.wait, label})
	}
}

func (j *Join) noteDelay(seconds float64) {
	bin := bits.Len64(uint64(max(seconds, 0)))
	j.counts.Delays = append(j.counts.Delays, make([]int64, max(bin+1-len(j.counts.Delays), 0))...)
	j.counts.Delays[bin]++
}

// match joins a waiting event and its first label. Where there is a default, both wait for the
// deadline: learning the labels as they come and the defaults later would skew the model.
func (j *Join) match(event, label int64) {
	e, l := j.events.at(event), j.labels.at(label)
	if l.time() > e.time()+j.wait {
		j.refuse(label, e)
		return
	}
	j.noteDelay(l.time() - e.time())
	if j.cfg.Labels.Default.Kind == table.Missing {
		j.remember(e, cells(l[headBytes:]), l.time(), toStream|toKeys)
		j.learn(event, label)
		return
	}
	j.remember(e, cells(l[headBytes:]), l.time(), toKeys)
	j.events.move(event, held)
	j.labels.move(label, held)
	j.heldLabels[event] = label
}

func (j *Join) learn(event, label int64) {
	j.counts.Matched++
	j.events.move(event, matched)
	j.labels.move(label, matched)
	j.emit(event, cells(j.labels.at(label)[headBytes:]))
}

func (j *Join) expire(event int64) {
	switch state := j.events.state(event); {
	case state == held:
		e := j.events.at(event)
		j.remember(e, cells(j.labels.at(j.heldLabels[event])[headBytes:]), e.time()+j.wait, toStream)
		j.learn(event, j.heldLabels[event])
		delete(j.heldLabels, event)
	case state != waiting:
	case j.cfg.Labels.Default.Kind == table.Missing:
		j.counts.Expired++
		j.events.move(event, closed)
	default:
		j.counts.Defaulted++
		j.events.move(event, closed)
		e := j.events.at(event)
		j.remember(e, j.defaults(), e.time()+j.wait, toStream|toKeys)
		j.emit(event, j.defaults())
	}
}

func (j *Join) orphan(label int64) {
	delete(j.earlyByID, j.labels.at(label).id())
	j.refuse(label, nil)
}

// refuse closes a label that is too late for its event, or has none.
func (j *Join) refuse(label int64, event entry) {
	l, cause := j.labels.at(label), errors.New("no event has this label's id, or its event is long past labels.wait")
	if event != nil {
		j.noteDelay(l.time() - event.time())
		cause = fmt.Errorf("the label came after its event had stopped waiting: its delay is %v, and labels.wait is %v", time.Duration((l.time()-event.time())*1e9), j.cfg.Labels.Wait)
	}
	j.counts.Unmatched++
	if j.labels.move(label, closed); j.OnUnmatched == nil || l.origin().partition == own {
		return
	}
	columns := []table.Column{table.Cells(j.cfg.LabelTime(), []table.Cell{table.TimeCell(table.TimeOf(l.time()))})}
	for rest := cells(l[headBytes:]); len(rest) > 0; {
		column, c := rest.next()
		columns = append(columns, table.Cells(append(slices.Clip(j.cfg.Data.Labels), j.cfg.Labels.ID)[column], []table.Cell{c}))
	}
	j.OnUnmatched(l.origin().partition, l.origin().offset, &table.Batch{Rows: 1, Columns: columns}, cause)
}
