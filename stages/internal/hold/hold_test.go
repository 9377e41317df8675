package hold

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/etastream/etastream/internal/testkit/rowtest"
	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/cells"
)

func TestARowIsGivenWithAllThatItHadWhenItCame(t *testing.T) {
	columns := cells.NewDictionary([]string{"y"})
	a, b := columns.Number(cells.Column{Name: "a"}), columns.Number(cells.Column{Name: "b"})
	s := New(Spec{Columns: columns, Features: []string{"mean"}})
	pack := func(column int, value any) cells.Row { return cells.Row{}.Append(column, rowtest.Cell(value)) }
	due, err := s.Take([]event.Fact{
		{Kind: event.Came, Event: 0, Offset: 10, Cells: pack(a, 1.5), Features: []float64{0.25}, Forecast: []float64{0.1, 0.2}},
		{Kind: event.Came, Event: 1, Offset: 11, Cells: pack(a, 2.5), Features: []float64{0.5}},
		{Kind: event.Came, Event: 2, Offset: 12, Cells: pack(b, "x"), Features: []float64{0.75}},
		{Kind: event.Dropped, Event: 1},
	})
	if due != nil || err != nil {
		t.Fatalf("%v is due before any label, with the error %v", due, err)
	}
	due, err = s.Take([]event.Fact{
		{Kind: event.Due, Event: 2, Cells: pack(0, 7).Append(columns.ID, rowtest.Cell("id"))},
		{Kind: event.Due, Event: 0, Cells: pack(0, 8)},
	})
	if err != nil || len(due.Columns) != 4 || due.Lines[0] != 12 || s.Waiting() != 0 {
		t.Fatalf("the batch is %+v, with the error %v", due, err)
	}
	for name, want := range map[string][2]string{"a": {"", "1.5"}, "b": {"x", ""}, "mean": {"0.75", "0.25"}, "y": {"7", "8"}} {
		if c := due.Column(name); c.At(0).Text() != want[0] || c.At(1).Text() != want[1] {
			t.Errorf("%s is %v and %v, want %v", name, c.At(0), c.At(1), want)
		}
	}
	forecast := make([]float64, 2)
	if due.Forecast(forecast, 0) || !due.Forecast(forecast, 1) || forecast[1] != 0.2 {
		t.Errorf("the forecast is %v, or a row has one that it never had", forecast)
	}
}

// shop keeps the parts that stages store.
type shop struct {
	*testing.T
	columns *cells.Dictionary
	parts   map[string][]byte
	reads   int
}

const shopEvents, firstWaiting = 40_000, 27_000

func waits(n int64) bool { return n >= firstWaiting && n%5 == 0 }

func (s *shop) load(own []bool, stored Stored, earlier *Stage) *Stage {
	stage := New(Spec{Columns: s.columns, Own: own})
	if earlier != nil {
		stage.Inherit(earlier)
	}
	err := stage.Load(stored, func(name string) ([]byte, error) {
		s.reads++
		return slices.Clone(s.parts[name]), nil
	})
	if err != nil {
		s.Fatal(err)
	}
	return stage
}

func (s *shop) save(stages ...*Stage) Stored {
	w, all := checkpoint.NewWriter(func(name string) bool { return s.parts[name] != nil }), Stored{}
	for _, stage := range stages {
		maps.Copy(all, stage.Save()(w))
	}
	maps.Copy(s.parts, w.Fresh)
	return all
}

func TestShelvesGoFromOneWorkerToSeveralAndBack(t *testing.T) {
	s := &shop{T: t, columns: cells.NewDictionary([]string{"y"}), parts: map[string][]byte{}}
	x := s.columns.Number(cells.Column{Name: "x"})
	alone := New(Spec{Columns: s.columns, Features: []string{"old"}})
	var due []event.Fact
	for n := range int64(shopEvents) {
		facts := []event.Fact{{Kind: event.Came, Event: n, Cells: cells.Row{}.AppendNumber(x, float64(n)), Features: []float64{float64(-n)}}}
		if waits(n) {
			due = append(due, event.Fact{Kind: event.Due, Event: n})
		} else {
			facts = append(facts, event.Fact{Kind: event.Dropped, Event: n})
		}
		alone.Hand(facts, nil)
	}
	stored := s.save(alone)
	first, second := s.load([]bool{true, false, true}, stored, nil), s.load([]bool{false, true, false}, stored, nil)
	if got := second.Waiting(); first.Waiting()+got != int64(len(due)) || max(3*got-int64(len(due)), int64(len(due))-3*got) > 2 {
		t.Fatalf("of %d waiting events, two shelves have %d and one %d", len(due), first.Waiting(), got)
	}
	recall := &event.Recall{Names: []string{"new"}, First: 30_001}
	for n := recall.First; n < shopEvents; n++ {
		recall.Values = append(recall.Values, float32(2*n))
	}
	first.Replan([]string{"new", "old"}, recall)
	second.Replan([]string{"new", "old"}, recall)
	stored = s.save(first, second)

	first.Hand([]event.Fact{{Kind: event.Dropped, Event: firstWaiting}}, nil) // which is never saved
	s.reads = 0
	heir := s.load([]bool{true, true, true}, stored, first)
	const unfinished = 2 // the last segment of each shelf that it had
	if gained := len(stored[1].Waiting.Segments); s.reads != gained+unfinished {
		t.Errorf("%d parts are read for a shelf that has %d", s.reads, gained)
	}
	rows, err := s.load(nil, s.save(heir), nil).Take(due)
	if err != nil {
		t.Fatal(err)
	}
	for i, f := range due {
		want := fmt.Sprint(f.Event, " ", -f.Event, " ")
		if f.Event >= recall.First {
			want += fmt.Sprint(2 * f.Event)
		}
		if got := rows.Column("x").At(i).Text() + " " + rows.Column("old").At(i).Text() + " " + rows.Column("new").At(i).Text(); got != want {
			t.Fatalf("event %d has %q, want %q", f.Event, got, want)
		}
	}
}
