package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/testkit/brokertest"
	"github.com/etastream/etastream/internal/testkit/jobtest"
)

func TestAWrongAddressGivesItsCause(t *testing.T) {
	t.Parallel()
	addr := brokertest.FreeAddr(t)
	config := fmt.Sprintf("name: lost\nkafka: {brokers: [%q], input: rows}\ndata: {label: y}\n", addr)
	if p := start(t, config, "run").wantExit(t, 1); !p.Has(addr) || !p.Has("refused") {
		t.Errorf("the cause is missing from:\n%s", p)
	}
}

func TestFourWorkersRunUntilTheEnd(t *testing.T) {
	t.Parallel()
	j := jobtest.New(t, brokertest.Addr(t), 8, "publish.gate: false")
	const rows = 30000
	for p := range 8 {
		j.SendRows(p, jobtest.Draw(uint64(p), rows, jobtest.Usual), 500)
	}
	var workers []*process
	for range 4 {
		workers = append(workers, startWorker(j, "--until-end"))
	}
	for _, w := range workers {
		w.wantExit(t, 0)
		j.WantRows(8 * rows) // as soon as any of them says so
	}
	j.WantFit(j.Follow(), jobtest.Draw(9, 1000, jobtest.Usual))
}

func TestAnOperatorsCommands(t *testing.T) {
	t.Parallel()
	j := jobtest.New(t, brokertest.Addr(t), 1, "publish.gate: false")
	run := func(status int, args ...string) *process {
		t.Helper()
		return start(t, j.YAML, args...).wantExit(t, status)
	}
	j.SendRows(0, jobtest.Draw(1, 300, jobtest.Usual), 300)
	run(0, "run", "--until-end")
	first := j.WantRows(300)
	j.SendRows(0, jobtest.Draw(2, 300, jobtest.Usual), 300)
	run(0, "run", "--until-end")

	run(0, "rollback", strconv.FormatInt(first.Version, 10))
	var live struct{ Version, Rows int64 }
	if j.Must(json.Unmarshal([]byte(run(0, "inspect", "--json").String()), &live)); live.Rows != 300 || live.Version <= first.Version {
		t.Errorf("after a rollback to version %d, inspect shows %+v", first.Version, live)
	}
	run(0, "resume")
	run(0, "run", "--until-end")
	j.WantRows(600)

	j = j.With("mkl.loss: huber")
	run(2, "check", "--connect")
	run(2, "run")
	run(2, "reset")
	run(0, "reset", "--yes")
	run(0, "run", "--until-end")
	if j.WantRows(600).Lineage == first.Lineage {
		t.Error("the reset kept the lineage")
	}
}

// demoLine is a line of the demo's table.
type demoLine struct {
	rmse float64
	eta  []float64
}

func readDemo(out string) (acts [][]demoLine, columns []string) {
	for line := range strings.Lines(out) {
		if _, names, header := strings.Cut(line, "η:"); header {
			acts, columns = append(acts, nil), strings.Fields(names)
			continue
		}
		var numbers []float64
		for _, field := range strings.Fields(line) {
			if v, err := strconv.ParseFloat(field, 64); err == nil {
				numbers = append(numbers, v)
			}
		}
		if acts != nil && len(numbers) == 3+len(columns) {
			acts[len(acts)-1] = append(acts[len(acts)-1], demoLine{numbers[2], numbers[3:]})
		}
	}
	return acts, columns
}

func TestDemo(t *testing.T) {
	t.Parallel()
	out := start(t, "", "demo").wantExit(t, 0).String()
	acts, columns := readDemo(out)
	drivers := [][]string{{"temp", "wind"}, {"price", "traffic"}}
	if len(acts) != len(drivers) {
		t.Fatalf("cannot read the demo's tables:\n%s", out)
	}
	for i, lines := range acts {
		first, last := lines[0], lines[len(lines)-1]
		var weight float64
		for _, name := range drivers[i] {
			weight += last.eta[slices.Index(columns, name)]
		}
		if weight < 0.9 || last.rmse > 0.3 || last.rmse > first.rmse/2 {
			t.Errorf("%v end with η = %.2f, and the RMSE goes from %g to %g:\n%s", drivers[i], weight, first.rmse, last.rmse, out)
		}
	}
}
