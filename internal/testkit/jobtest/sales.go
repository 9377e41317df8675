package jobtest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/model"
)

// Sales is a stream of one event a second in some shops. Only disputes are labelled, half a
// minute later. The shop s0 has few, and only its history says so.
type Sales struct {
	Job  *Job
	Sent int  // events
	Mute bool // no dispute is sent

	random *rand.Rand
	now    int
}

const salesShops, salesBegin, disputeDelay = 40, 1_700_000_000, 30

// NewSales puts a job under a config for them, with inline scores, and creates its label topic.
func NewSales(j *Job, settings ...string) *Sales {
	j.Helper()
	j = j.With(
		"kafka.format: json", "data.id: id", "data.time: t", "data.warmup: 1024", "history.keys: [shop]", "history.half_lives: [10m, 2h]",
		"kernels: [{type: linear}]", "mkl.lambda: 1e-3", "publish.gate: false", "score.inline: true", "score.output: "+j.Config.Name+".scores",
		"labels.input: "+j.Config.Name+".labels", "labels.time: t", "labels.wait: 5m", "labels.value: 1", "labels.default: 0",
	).With(settings...)
	j.Must(j.Client.CreateTopic(j.Context(), kafka.TopicSpec{Name: j.Config.Labels.Input, Partitions: 1}))
	return &Sales{Job: j, random: rand.New(rand.NewPCG(5, 1)), now: salesBegin}
}

// Send appends so many events, and their disputes.
func (s *Sales) Send(n int) {
	s.Job.Helper()
	for ; n > 0; n -= 200 {
		var events, labels []byte
		for range min(n, 200) {
			s.now++
			// The other shops change places, so that their names tell nothing.
			shop := s.random.IntN(salesShops)
			rate := 0.02
			if shop > 0 && (shop+s.now/2000)%3 == 0 {
				rate = 0.8
			}
			if s.random.Float64() < rate {
				labels = s.dispute(labels, s.Sent)
			}
			events = s.event(events, shop)
		}
		s.sendLabels(labels)
		s.Job.Send(0, events)
	}
}

func (s *Sales) event(dst []byte, shop int) []byte {
	s.Sent++
	return fmt.Appendf(dst, `{"id":%d,"t":%d,"shop":"s%d","size":%d}`+"\n", s.Sent-1, s.now, shop, s.Sent%3)
}

func (s *Sales) dispute(dst []byte, id int) []byte {
	return fmt.Appendf(dst, `{"id":%d,"t":%d}`+"\n", id, s.now+disputeDelay)
}

func (s *Sales) sendLabels(lines []byte) {
	if lines != nil && !s.Mute {
		s.Job.Produce(s.Job.Config.Labels.Input, 0, kafka.Record{Value: lines})
	}
}

// Slander appends so many events of the shop s0, each with a false dispute.
func (s *Sales) Slander(n int) {
	var events, labels []byte
	for range n {
		s.now++
		labels = s.dispute(labels, s.Sent)
		events = s.event(events, 0)
	}
	s.sendLabels(labels)
	s.Job.Send(0, events)
}

// Probe appends an event of the shop s0 that moves no clock.
func (s *Sales) Probe() { s.Job.Send(0, s.event(nil, 0)) }

// Risk returns what a model says of the event that Probe would send.
func (s *Sales) Risk(m *model.Model) model.Prediction {
	s.Job.Helper()
	p, err := m.Predict(map[string]any{"t": s.now, "shop": "s0", "size": (s.Sent + 1) % 3})
	s.Job.Must(err)
	return p
}

// Score is an inline one.
type Score struct {
	ID      json.Number
	Score   *float64
	Version int64 `json:"model_version"`
}

// Scores returns each event's last, by its id.
func Scores(j *Job) map[int]Score {
	j.Helper()
	scores := map[int]Score{}
	for _, r := range j.Read(j.Config.Score.Output) {
		for line := range strings.Lines(string(r.Value)) {
			var s Score
			j.Must(json.Unmarshal([]byte(line), &s))
			id, err := s.ID.Int64()
			j.Must(err)
			scores[int(id)] = s
		}
	}
	return scores
}
