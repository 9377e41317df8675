package flow

import (
	"fmt"
	"testing"

	"github.com/etastream/etastream/internal/feature/encode"
)

func TestStagesSideBySideGiveTheSameResults(t *testing.T) {
	t.Parallel()
	events := orders(24_000)
	for i := 12_000; i < len(events); i += 1000 {
		events[i]["price"] = "unfit"
		events[i+1][fmt.Sprint("late", i)] = "a new column"
	}
	inTurn, abreast := newRig(t, searching), newRig(t, searching)
	inTurn.local.possible, abreast.local.possible = false, true
	inTurn.fit(events, nil)
	abreast.write(events, nil)
	steps := 0
	abreast.read(func() {
		if abreast.local.running {
			steps++
		}
	})
	abreast.finish()

	status := abreast.Status()
	if steps < 200 || len(status.Join.Revisions) == 0 || status.Rejected[encode.WrongType] != 12 {
		t.Errorf("%d steps ran side by side, with %d changes of plan and the rejects %v", steps, len(status.Join.Revisions), status.Rejected)
	}
	if !inTurn.sameAs(abreast) {
		t.Error("the forecasts, the history or the counts differ")
	}
}
