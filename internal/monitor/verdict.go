package monitor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
)

// Verdict is one plain sentence: what the job is doing, or what is wrong and what to do.
type Verdict struct {
	Tone  string `json:"tone"`  // good, warn or bad
	State string `json:"state"` // in a word or two
	Text  string `json:"text"`
	Stale bool   `json:"stale"` // the figures are not the present ones
}

const (
	staleAfter = 8 * time.Second
	idleAfter  = time.Minute
	trend      = 10 * time.Second // over which counts are compared
)

func clock(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }

// sentence leaves the case of a leading config key as it is.
func sentence(text string) string {
	firstWord, _, _ := strings.Cut(text, " ")
	if firstWord == "" || strings.Contains(firstWord, ".") {
		return text + "."
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:] + "."
}

// taken counts the rows that have been learned, or wait for their label.
func (s *Sample) taken() int64 {
	if s.Join != nil {
		return s.Join.Events()
	}
	return s.Learned
}

func (s *Sample) rejected() (n int64) {
	for _, count := range s.RejectedRows {
		n += count
	}
	return n + s.RejectedMessages
}

// before returns the last point that is at least so old, or else the first.
func (h *History) before(age time.Duration) Progress {
	i, _ := slices.BinarySearchFunc(h.Progress, time.Now().Add(-age), func(p Progress, t time.Time) int { return p.Time.Compare(t) })
	return h.Progress[max(i-1, 0)]
}

func (m *Monitor) verdict(s *Status, away bool) Verdict {
	silent := !s.Observed.IsZero() && time.Since(s.Observed) > staleAfter
	switch {
	case away:
		return Verdict{"bad", "Kafka is away", s.Problem + ".", true}
	case s.Observed.IsZero() && m.warning != "":
		return Verdict{"bad", "not started", "The job has not started: " + m.warning, true}
	case s.Problem != "":
		return Verdict{"bad", "unhealthy", sentence(s.Problem), silent}
	case s.Observed.IsZero():
		return Verdict{"warn", "starting", "The job is connecting to Kafka and loading its state.", true}
	case silent:
		text := "The job has not reported since " + clock(s.Observed) + ": Kafka is not answering, or a basis is being built."
		return Verdict{"warn", "not reporting", text, true}
	case time.Since(m.answered) > staleAfter:
		text := "Kafka has not answered since " + clock(m.answered) + ": check the brokers, the network and the quotas."
		return Verdict{"warn", "Kafka is silent", text, true}
	}
	if state, text := m.concern(s); text != "" {
		return Verdict{Tone: "warn", State: state, Text: text}
	}
	return Verdict{Tone: "good", State: "healthy", Text: m.doing(s)}
}

// Unknown is the change of a column that an expression reads, and that no row has had.
const Unknown = "unknown"

var columnChanges = map[string]string{
	"new": "is new", "missing": "has gone missing", "type": "has changed its type",
	Unknown: "is read by an expression, and no row has had it",
}

// concern says what needs a look in a job that runs.
func (m *Monitor) concern(s *Status) (state, text string) {
	const manyMessages = 20
	now, then, earlier := m.history.before(0), m.history.before(trend), m.history.before(2*trend)
	lagGrows := now.backlog > max(then.backlog, manyMessages) && then.backlog > earlier.backlog && then.Time.After(earlier.Time)
	live := m.Live.Get()
	switch {
	case s.taken() == then.taken && s.rejected() > then.rejected, s.taken() == 0 && s.rejected() > 0:
		return "learning nothing", "All the recent input has been rejected: the log and the rejects topic have the causes."
	case len(s.Troubles()) > 0:
		first := s.Troubles()[0]
		return strings.ReplaceAll(string(first.Kind), "_", " "), sentence(first.Text)
	case lagGrows && !s.Relearning:
		text = fmt.Sprintf("The input comes faster than it is read, and %d messages wait: give the job more CPU, or more workers.", now.backlog)
		return "falling behind", text
	case s.Held != "":
		return "held by " + s.Held, report.Holds[s.Held]
	case live != nil && live.Update.NoBetterThanConstant:
		return "no better than a constant", sentence(report.Useless)
	case s.Doubt != "":
		return "doubtful task", sentence(s.Doubt)
	case len(s.Columns) > 0:
		for _, name := range slices.Sorted(maps.Keys(s.Columns)) {
			text += fmt.Sprintf("The column %s %s. ", name, columnChanges[s.Columns[name]])
		}
		return "columns changed", strings.TrimSpace(text)
	case s.Spare, s.Shares && s.Join == nil:
	case s.Scoring && live == nil:
		return "no model", "There is no model to score with yet: check that the training job runs."
	case s.Uncommitted > 0 && (s.taken() == 0 || time.Since(m.lastRows) > idleAfter):
		text = fmt.Sprintf("%d messages cannot be read until a transaction ends: if that is unusual, check the producers.", s.Uncommitted)
		return "open transaction", text
	case s.taken() == 0:
		return "waiting for rows", "No row has come yet: check that the producers write to the input topic."
	case time.Since(m.lastRows) > idleAfter:
		return "idle", "No row has come since " + clock(m.lastRows) + ": if that is unusual, check the producers."
	}
	return "", ""
}

func (m *Monitor) doing(s *Status) string {
	verb := "learning"
	if s.Scoring {
		verb = "scoring"
	}
	lag := m.history.before(0).backlog
	switch {
	case s.Spare:
		return "This worker stands by, and takes over if another stops."
	case s.Shares && s.Join == nil:
		return fmt.Sprintf("This worker helps the one that leads, and holds %d waiting events.", s.Waiting)
	case s.Join != nil && s.Learned == 0:
		return fmt.Sprintf("%d events are waiting for their labels, and none has been learned yet.", s.Join.Waiting)
	case lag > 0 && m.history.before(trend).backlog > lag:
		return fmt.Sprintf("The job is %s from a backlog, of which %d messages are left.", verb, lag)
	}
	return "The job is " + verb + " as rows come."
}

// OtherTroubles returns those that the verdict does not tell of, as sentences.
func (s *Status) OtherTroubles() (others []schemas.Trouble) {
	for _, t := range s.Troubles() {
		t.Text = sentence(t.Text)
		if t.Text != s.Verdict.Text {
			others = append(others, t)
		}
	}
	return others
}
