package stages_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/stages"
)

func (p posed) kernels(t *testing.T) []report.Kernel {
	t.Helper()
	reports, err := stages.Kernels(t.Context(), p.cfg, p.file, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range reports {
		if !r.Mercer.Holds() {
			t.Errorf("%s: %+v", r.Name, r.Mercer)
		}
	}
	return reports
}

func TestKernelsMeasuresErrorsOnUnseenRows(t *testing.T) {
	reports := pose(t, `
data: {label: y}
mkl: {lambda: 0.01, half_life: none}
kernels:
- {type: gaussian, bandwidth: 2, features: 100}
- {type: gaussian, bandwidth: 2, approx: rff}
- {type: gaussian, bandwidth: 0.01, features: 400}
- {type: polynomial, degree: 2}
- {type: linear}
`, normalRows(400, 4, wavy)).kernels(t)
	if r := reports[0]; r.Features != 100 || !(r.Errors[16] > r.Errors[64] && r.Errors[64] > r.Errors[100] && r.Errors[256] < 0.01) {
		t.Errorf("Nyström: %+v", r)
	}
	if e := reports[1].Errors; !(e[16] > 4*e[1024] && e[1024] > 0.01) {
		t.Errorf("random features: %v", e)
	}
	if e := reports[2].Errors[400]; e < 0.99 {
		t.Errorf("landmarks cannot describe other rows under so narrow a kernel, yet the error is %v", e)
	}
	if e := reports[3].Errors[32]; e > 1e-3 {
		t.Errorf("a quadratic in 4 columns has rank 15, yet the error is %v", e)
	}
	if r := reports[4]; r.Approx != "" || r.Features != 4 || r.Errors != nil {
		t.Errorf("linear: %+v", r)
	}
}

func TestKernelsTakesAutomaticTextAndConstantKernels(t *testing.T) {
	if r := pose(t, notesJob("nystrom"), notes()).kernels(t); r[1].Errors[256] != 0 || r[2].Mercer.Largest == 0 {
		t.Errorf("constant and text: %+v", r[1:])
	}
	if r := pose(t, "data: {label: y, text: [note]}", notes()).kernels(t); len(r) < 4 {
		t.Errorf("automatic: %+v", r)
	}
}

func TestKernelsNeedsAFewRows(t *testing.T) {
	p := pose(t, "data: {label: y}\nkernels: [{type: gaussian}]", normalRows(5, 2, wavy))
	if _, err := stages.Kernels(t.Context(), p.cfg, p.file, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "5 usable rows") {
		t.Errorf("got %v", err)
	}
}
