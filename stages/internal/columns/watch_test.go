package columns

import (
	"maps"
	"testing"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/testkit/rowtest"
	"github.com/etastream/etastream/schemas"
)

func TestEachChangeEndsWithItsCause(t *testing.T) {
	layout, err := encode.NewLayout([]schemas.Field{{Name: "a", Kind: schemas.Number}, {Name: "rare", Kind: schemas.Number}})
	if err != nil {
		t.Fatal(err)
	}
	var w Watch
	for _, step := range []struct {
		rows   int
		column string
		want   map[string]string
	}{
		{1000, "a", nil},
		{100, "b", map[string]string{"a": "missing", "b": "new"}},
		{100, "A ", nil}, // which is how a batch finds a
		{100, "b", map[string]string{"a": "missing", "b": "new"}},
		{freshRows, "b", map[string]string{"a": "missing"}},
		{5000, "a", nil},
	} {
		for range step.rows / 100 {
			rows := make([]rowtest.Row, 100)
			for i := range rows {
				rows[i] = rowtest.Row{step.column: 1, "ignored": 1}
			}
			if w.Rows < 1000 {
				rows[0]["rare"] = 1
			}
			w.Observe(Sight{Batch: rowtest.Batch(t, rows...), Warmup: 500, Skip: func(name string) bool { return name == "ignored" }})
		}
		if got := w.State(layout).Changes; !maps.Equal(got, step.want) {
			t.Errorf("after %d rows with %q the changes are %v, want %v", step.rows, step.column, got, step.want)
		}
	}
	if missing := w.State(layout).Missing; missing["a"] > 0.01 || missing["rare"] < 0.99 {
		t.Errorf("the shares missing are %v", missing)
	}
}
