package stages_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/testkit/brokertest"
)

func TestInlineScoresRefuseAKeptColumnWithAnOutputsName(t *testing.T) {
	for _, format := range []string{"json", "arrow"} {
		t.Run(format, func(t *testing.T) {
			j := newJob(t, 1, "score.inline: true", "score.output: "+brokertest.Name(t), "score.format: "+format, "score.keep: [score]")
			j.SendRows(0, usualRows(1, 500), 500)
			wantFailure(t, startWorker(j, true).wait(), `score.keep names "score"`)
		})
	}
}

func TestInlineScoresNameAKeptValueThatTheyCannotPassOn(t *testing.T) {
	j := newJob(t, 1, jsonInput, "score.inline: true", "score.output: "+brokertest.Name(t), "score.keep: [note]", "data.ignore: [note]")
	send := func(rows int, note string) {
		var lines []byte
		for _, r := range usualRows(1, rows) {
			lines = fmt.Appendf(lines, `{"a": %v, "b": %v, "y": %v, "note": %s}`+"\n", r.A, r.B, r.Y, note)
		}
		j.Produce(j.Config.Kafka.Input, 0, kafka.Record{Value: lines})
		runToEnd(j)
	}
	send(3000, `"plain"`)
	send(1, `{"deep": 1}`)
	scores := j.Read(j.Config.Score.Output)
	first, last := string(scores[0].Value), string(scores[len(scores)-1].Value)
	if !strings.HasPrefix(first, `{"note":"plain"`) {
		t.Errorf("the first scores are %.200s", first)
	}
	if !strings.HasPrefix(last, `{"note":null`) || strings.Contains(last, `"score":null`) || !strings.Contains(last, "nested value") {
		t.Errorf("the last score is %s", last)
	}
}
