package flow

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/message"
)

const (
	minute, hour = 60.0, 3600.0
	clicksWait   = 30 * minute
	clicks       = linear + "data: {label: y, id: id, time: t}\nlabels: {input: labels, time: t, wait: 30m, default: 0}\n"
	// before is the number of events that a job has had when an incident begins.
	before = 12_000
	onset  = start + before
)

// sent is a row on its way to a topic.
type sent struct {
	row
	event     int     // that it is, or is of
	written   float64 // the true time at which it is on its topic
	partition int
}

// world has an event a second. Its x is standard normal, and with the chance sigmoid(2x − 2)
// it is a positive, whose label comes 10 to 600 s later.
type world struct {
	random         *rand.Rand
	x              []float64
	positive       []bool
	events, labels []sent
	corrects       bool
	partitions     [2]int       // of the events and of the labels
	touched        map[int]bool // events with a wrong time, or whose labels may be lost
	lost           map[int]bool // events whose label never reaches its topic as it should
}

func sigmoid(v float64) float64 { return 1 / (1 + math.Exp(-v)) }
func chance(x float64) float64  { return sigmoid(2*x - 2) }

func newWorld(seed uint64, n, eventPartitions, labelPartitions int) *world {
	random := rand.New(rand.NewPCG(seed, 22))
	w := &world{random: random, partitions: [2]int{eventPartitions, labelPartitions}, touched: map[int]bool{}, lost: map[int]bool{}}
	for i := range n {
		at, x := start+float64(i), random.NormFloat64()
		w.x = append(w.x, x)
		w.positive = append(w.positive, random.Float64() < chance(x))
		e := row{"id": i, "t": at, "x": x, "shop": fmt.Sprint("s", random.IntN(50))}
		w.events = append(w.events, sent{e, i, at, random.IntN(eventPartitions)})
		if known := at + 10 + 590*random.Float64(); w.positive[i] {
			w.labels = append(w.labels, sent{row{"id": i, "t": known, "y": 1}, i, known, i % labelPartitions})
		}
	}
	slices.SortStableFunc(w.labels, byWritten)
	return w
}

func byWritten(a, b sent) int { return cmp.Compare(a.written, b.written) }

// during returns the rows that are written in a stretch of time, to be changed.
func during(topic []sent, from, seconds float64) (rows []*sent) {
	for i := range topic {
		if topic[i].written >= from && topic[i].written < from+seconds {
			rows = append(rows, &topic[i])
		}
	}
	return rows
}

func (w *world) some(rows []*sent, share float64) []*sent {
	return slices.DeleteFunc(rows, func(*sent) bool { return w.random.Float64() >= share })
}

func onPartition(rows []*sent, partition int) []*sent {
	return slices.DeleteFunc(rows, func(s *sent) bool { return s.partition != partition })
}

func (s *sent) set(column string, value any) {
	s.row = maps.Clone(s.row)
	s.row[column] = value
}

func (w *world) skew(rows []*sent, seconds float64) {
	for _, s := range rows {
		s.set("t", timeOf(s.row)+seconds)
		w.touched[s.event] = true
		if _, isLabel := s.row["y"]; isLabel && w.corrects && seconds < 0 {
			w.lost[s.event] = true // nothing tells that a correction from the past is the latest
		}
	}
}

// keepBack holds rows until a time, as an outage or an open transaction does.
func keepBack(rows []*sent, until float64) {
	for _, s := range rows {
		s.written = max(s.written, until)
	}
}

func delay(rows []*sent, seconds float64) {
	for _, s := range rows {
		s.written += seconds
	}
}

// repeat writes some rows once more.
func repeat(topic *[]sent, rows []*sent, when func(first float64) float64) {
	var again []sent
	for _, s := range rows {
		again = append(again, sent{s.row, s.event, when(s.written), s.partition})
	}
	*topic = append(*topic, again...)
}

// correct has some labels say 0 at first.
func (w *world) correct(labels []*sent) {
	w.corrects = true
	var first []sent
	for _, s := range labels {
		wrong, sooner := *s, 5*w.random.Float64()+1
		wrong.set("y", 0)
		wrong.set("t", timeOf(s.row)-sooner)
		wrong.written -= sooner
		first = append(first, wrong)
	}
	w.labels = append(first, w.labels...)
}

// spoil makes some labels useless. The events around them may be dropped.
func (w *world) spoil(labels []*sent, how func(*sent)) {
	for _, s := range labels {
		how(s)
		w.lost[s.event] = true
	}
	for i := labels[0].event - 2*clicksWait; i < labels[len(labels)-1].event+1200; i++ {
		w.touched[i] = true
	}
}

func prefix(s *sent) { s.set("id", fmt.Sprint("order-", s.event)) }
func lose(s *sent)   { s.written = math.Inf(1) }

// topic sorts rows into partitions, and returns for each what is written when.
func (r *rig) topic(all []sent, labels bool, partitions int) (lanes []*partition, written [][]sent) {
	all = slices.DeleteFunc(slices.Clone(all), func(s sent) bool { return math.IsInf(s.written, 1) })
	slices.SortStableFunc(all, byWritten)
	for p := range partitions {
		own := slices.DeleteFunc(slices.Clone(all), func(s sent) bool { return s.partition != p })
		rows := make([]row, len(own))
		for i := range own {
			rows[i] = own[i].row
		}
		lanes = append(lanes, r.newPartition(message.Partition{Labels: labels, Number: p}, rows))
		written = append(written, own)
	}
	return lanes, written
}

// manner is how a job meets a world.
type manner struct {
	live  bool
	busy  bool // the events never pause
	kills int
}

// outcome is what a job made of a world.
type outcome struct {
	*rig
	world   *world
	written [][]sent // by partition, the events' first
	// unhealthy has the text of each grave trouble that there was.
	unhealthy map[string]string
}

// run lets a job read a world. A live one sees the rows as they are written, and is idle now and then.
func (w *world) run(r *rig, how manner) outcome {
	o := outcome{rig: r, world: w, unhealthy: map[string]string{}}
	var labels [][]sent
	r.events, o.written = r.topic(w.events, false, w.partitions[0])
	r.labels, labels = r.topic(w.labels, true, w.partitions[1])
	o.written = append(o.written, labels...)
	r.messageRows = func() int { return 1 + w.random.IntN(200) }
	r.open()
	steps := len(w.events) / 64
	watch := func() {
		if w.random.IntN(2*steps) < how.kills {
			r.restart()
		}
		for _, t := range r.Status().Troubles {
			if t.Grave {
				o.unhealthy[string(t.Kind)] = t.Text
			}
		}
	}
	for now := start; how.live && now < start+float64(len(w.x))+4*hour; now += 1 + 120*w.random.Float64()*w.random.Float64() {
		for k, p := range slices.Concat(r.events, r.labels) {
			p.written, _ = slices.BinarySearchFunc(o.written[k], sent{written: now}, byWritten)
		}
		r.read(watch)
		if w.random.IntN(4) == 0 && !how.busy {
			r.match.Idle(start + event.Year)
		}
	}
	for _, p := range slices.Concat(r.events, r.labels) {
		p.written = len(p.rows)
	}
	r.read(watch)
	r.match.Idle(start + event.Year)
	r.must(r.Flush())
	return o
}

// worstError returns how far the live model was from the truth, at worst, over any 1,500 events
// since the onset. It looks at the likely positives, where a false default shows.
func (o outcome) worstError() (worst float64) {
	errs := make([]float64, len(o.world.x))
	for k, p := range o.events {
		for i, f := range p.forecasts {
			if n := o.written[k][i].event; f.Update != nil {
				errs[n] = sigmoid(f.Scores[0]) - chance(o.world.x[n])
			}
		}
	}
	for from := before; from+1500 <= len(errs); from += 500 {
		sum, count := 0.0, 0.0
		for n := from; n < from+1500; n++ {
			if o.world.x[n] > 1 {
				sum += errs[n]
				count++
			}
		}
		worst = max(worst, math.Abs(sum/count))
	}
	return worst
}

// check is the plain oracle. It returns what is wrong.
func (o outcome) check() (wrong []string) {
	w, c := o.world, o.Status().Join
	var rows int64
	for _, written := range o.written {
		rows += int64(len(written))
	}
	if counted := c.Events() + c.Matched + c.Pending + c.Unmatched + c.Corrected + c.Duplicate; c.Events() != int64(len(w.x)) || counted != rows {
		wrong = append(wrong, fmt.Sprintf("%d of %d events and %d of %d rows are accounted for", c.Events(), len(w.x), counted, rows))
	}
	learned, falsely, dropped := o.labelsBy("x"), 0, 0
	for n, x := range w.x {
		label, isLearned := learned[x]
		switch {
		case isLearned && (label == 1) != w.positive[n] && !w.lost[n]:
			falsely++
		case !isLearned && !w.touched[n] && n < len(w.x)-2*clicksWait:
			dropped++
		}
	}
	if falsely > 0 {
		wrong = append(wrong, fmt.Sprintf("%d events are learned with another label than their topic had", falsely))
	}
	if dropped > 0 {
		wrong = append(wrong, fmt.Sprintf("%d events that nothing has touched are not learned", dropped))
	}
	return wrong
}
