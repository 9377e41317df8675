package schemas_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/etastream/etastream/internal/demo/payments"
	"github.com/etastream/etastream/internal/predict"
)

// askedVector is one line of the vectors of a model from format 2 on.
type askedVector struct {
	vector
	Asks predict.Asks `json:"asks"`
}

const smallKernels = "kernels: [{type: linear}, {type: gaussian, features: 16}]\nmkl: {norm: 2, lambda: 1e-3}\n"

// fitRecipes are by the path of their model. The format in it is that of the release which made them.
var fitRecipes = map[string]struct {
	config string
	asks   predict.Asks
}{
	"format2/history": {
		"data: {label: fraud, id: id, time: time, zone: America/New_York, features: [amount, terminal], warmup: 512}\n" +
			"history: {keys: [card, terminal, [terminal, $hour]], half_lives: [1h, none], max_keys: 600}\n" + smallKernels,
		predict.Asks{Explain: true, Threshold: 0.05},
	},
	"format2/nested": {
		"data: {label: amount, features: [time, shop.region, shop.tags, shop.size], required: [shop.size], warmup: 512}\n" + smallKernels,
		predict.Asks{Explain: true, Interval: 0.87},
	},
	"format3/history": {
		"data: {label: fraud, id: id, time: time, features: [amount, terminal], warmup: 512}\n" + smallKernels,
		predict.Asks{Explain: true, Threshold: 0.05},
	},
	"format3/quantile": {
		"data: {label: amount, derive: {large: 'shop.size > 1', name: 'shop.region ?? \"none\"'}, features: [time, large, name], warmup: 512}\n" +
			"kernels: [{type: linear}, {type: gaussian, features: 16}]\nmkl: {loss: quantile, quantile: 0.9, lambda: 1e-3}\n",
		predict.Asks{Explain: true},
	},
	"format3/poisson": {
		"data: {label: amount, features: [time, shop.region, shop.size], warmup: 512}\n" +
			"kernels: [{type: linear}, {type: gaussian, features: 16}]\nmkl: {loss: poisson, lambda: 1e-3}\n",
		predict.Asks{},
	},
}

func paymentRows() (rows []map[string]any) {
	for i, p := range payments.New(1).Draw(3016) {
		row := p.Row()
		row["id"], row["fraud"] = p.ID, p.Fraud
		row["shop"] = map[string]any{"region": fmt.Sprint("r", len(p.Card)), "tags": []string{p.Card[:2], "shop"}, "size": int(p.Amount) / 20 * (i % 3)}
		switch i - 3000 {
		case 1:
			row["card"], row["terminal"] = "never seen", nil
		case 2:
			delete(row, "time")
		case 3:
			row["time"] = p.Time.Add(-5 * time.Hour).Format(time.DateTime)
		case 4:
			row["time"] = p.Time.AddDate(1, 6, 0).Format("2006-01-02T15:04:05+09:00")
		case 5:
			row["amount"], row["shop"] = nil, map[string]any{"region": "r9"}
		}
		rows = append(rows, row)
	}
	return rows
}

func TestVectorsOfLaterFormats(t *testing.T) {
	for name, r := range fitRecipes {
		rows, path := paymentRows(), filepath.Join("..", name)
		p := open(t, fixture(t, path+".model", func() []byte {
			config := filepath.Join(t.TempDir(), "recipe.yaml")
			check(t, os.WriteFile(config, []byte(r.config), 0o644))
			cmd := exec.Command("go", "run", "../cmd/pipeline", "fit", "-", "-c", config, "-o", "-")
			cmd.Stdin, cmd.Stderr = bytes.NewReader(jsonLines(t, rows[:3000])), os.Stderr
			data, err := cmd.Output()
			check(t, err)
			return data
		}))
		lines := fixture(t, path+".jsonl", func() []byte {
			var vectors []askedVector
			for _, input := range parseLines[json.RawMessage](t, jsonLines(t, rows[3000:])) {
				vectors = append(vectors, askedVector{vector{input, predictLines(t, p, input, r.asks)}, r.asks})
			}
			return jsonLines(t, vectors)
		})
		for _, v := range parseLines[askedVector](t, lines) {
			base, _ := v.Output["base"].(float64) // a reason is a difference of scores of this size
			same := func(got, want any) bool { return nearAt(base, got, want) }
			if got := predictLines(t, p, v.Input, v.Asks); !maps.EqualFunc(got, v.Output, same) {
				t.Errorf("%s: %s\n got %v\nwant %v", name, v.Input, got, v.Output)
			}
		}
	}
}
