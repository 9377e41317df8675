package report

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/etastream/etastream/schemas"
)

func TestDelays(t *testing.T) {
	bins := []int64{0, 0, 5, 0, 0, 0, 4, 1}
	for want, j := range map[string]schemas.Join{
		"none has come": {},
		"50% within 4 seconds, 90% within 64 seconds, 99% within 128 seconds": {Delays: bins},
		"50% within 35.2 minutes, 90% within 3.1 hours, 99% within 14 days":   {Delays: bins, DelayQuantiles: []float64{2111.7, 11_111, 14 * 86400}},
		"50% within 1 second, 90% within 2.3 seconds, 99% within 1 minute":    {DelayQuantiles: []float64{0, 2.34567, 60.01, 99}},
	} {
		if got := Delays(&j); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryReportHasTheCountsAndTroubles(t *testing.T) {
	p := additive(t)
	p.Update.Join = &schemas.Join{
		Expired: 9, Withheld: 8, Unmatched: 7, Late: 6, Recovered: 5, Corrected: 4, Voided: 3, Mistimed: 2, DelayQuantiles: []float64{2100, 2100, 2100},
		Wait: 7200,
	}
	p.Update.NoBetterThanConstant = true
	job := &Job{Held: "gate", Troubles: []schemas.Trouble{
		{Kind: schemas.LabelsRejected, Grave: true, Text: "no column <b>\x1b[2J"},
		{Kind: schemas.LabelsLate, Text: "raise labels.wait"},
		Held("rollback"), // which has been resumed since
	}}
	var text, page, data strings.Builder
	Model(&text, p.Update, job)
	if err := errors.Join(HTML(&page, p, job), JSON(&data, p.Update, job)); err != nil {
		t.Fatal(err)
	}
	for _, out := range []string{text.String(), page.String()} {
		for _, want := range []string{
			"9 expired (8 withheld", "7 unmatched (6 late, 1 without an event), 5 recovered", "4 corrected, 3 voided", "2 events and labels",
			"50% within 35 minutes", "Unhealthy: ", "no column ", "Warning: raise labels.wait", "2 hours",
			"no better than a constant", "the gate is holding",
		} {
			if !strings.Contains(out, want) {
				t.Errorf("%q is not in\n%.2000s", want, out)
			}
		}
	}
	if strings.Contains(text.String(), "\x1b") || strings.Contains(page.String(), "<b>") {
		t.Error("a trouble's text is not kept as text")
	}
	var got struct {
		Labels   *schemas.Join
		Troubles []schemas.Trouble
	}
	if err := json.Unmarshal([]byte(data.String()), &got); err != nil || len(got.Troubles) != 4 || !reflect.DeepEqual(got.Labels, p.Update.Join) {
		t.Errorf("the JSON has %+v (%v)", got, err)
	}
}
