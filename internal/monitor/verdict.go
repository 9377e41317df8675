package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/etastream/etastream/schemas"
)

// Verdict sums up the list of troubles.
type Verdict struct {
	Tone  string `json:"tone"`  // good if the list is empty, bad if it has a grave one, and otherwise warn
	State string `json:"state"` // the first, in a word or two
	Doing string `json:"doing"` // a sentence for when the list is empty
	Stale bool   `json:"stale"` // the figures are not the present ones
}

var states = map[schemas.TroubleKind]string{
	schemas.KafkaAway: "Kafka is away", schemas.KafkaSilent: "Kafka is silent", schemas.Useless: "no better than a constant",
}

func verdictOf(s *Status) Verdict {
	if len(s.Troubles) == 0 {
		return Verdict{Tone: "good", State: "healthy", Doing: doing(s)}
	}
	first := s.Troubles[0]
	v := Verdict{Tone: "warn", State: cmp.Or(states[first.Kind], strings.ReplaceAll(string(first.Kind), "_", " "))}
	v.Stale = slices.ContainsFunc(s.Troubles, schemas.Trouble.OfProcess)
	if first.Grave {
		v.Tone = "bad"
	}
	return v
}

func doing(s *Status) string {
	switch {
	case s.Scoring:
		return "The job is scoring as rows come."
	case s.Spare:
		return "This worker stands by, and takes over if another stops."
	case s.Shares && s.Join == nil:
		return fmt.Sprintf("This worker helps the one that leads, and holds %d waiting events.", s.Waiting)
	case s.Join != nil && s.Learned == 0:
		return fmt.Sprintf("%d events are waiting for their labels, and none has been learned yet.", s.Join.Waiting)
	}
	return "The job is learning as rows come."
}

// Sentence makes one of a trouble's text. It leaves the case of a leading config key as it is.
func Sentence(text string) string {
	firstWord, _, _ := strings.Cut(text, " ")
	if firstWord == "" || strings.Contains(firstWord, ".") {
		return text + "."
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:] + "."
}
