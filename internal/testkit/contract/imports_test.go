package contract

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/testkit/testenv"
)

const module = "github.com/etastream/etastream/"

// forbidden lists what a package must not link, directly or not.
var forbidden = map[string][]string{
	"approx":                {"mkl", "schemas", "stages", "arrow", "kafka", "franz-go"},
	"mkl":                   {"approx", "schemas", "stages", "arrow", "kafka", "franz-go"},
	"schemas":               {"mkl", "stages", "model", "kafka", "franz-go"},
	"model":                 {"mkl", "stages", "kafka", "kfake", "broker", "config", "viper"},
	"stages/internal/learn": {"kafka", "franz-go", "store"},
	"stages/internal/store": {"learn", "mkl"},
	"stages":                {"kfake", "broker", "cobra"},
}

func goList(t *testing.T, args ...string) string {
	list := exec.Command("go", append([]string{"list"}, args...)...)
	list.Dir = testenv.Root()
	out, err := list.Output()
	if err != nil {
		t.Fatalf("%s: %v", list, err)
	}
	return string(out)
}

func TestImportsPointOneWay(t *testing.T) {
	for pkg, banned := range forbidden {
		for dep := range strings.FieldsSeq(goList(t, "-deps", module+pkg)) {
			for element := range strings.SplitSeq(strings.ReplaceAll(dep, "kafka-go", "kafka"), "/") {
				if slices.Contains(banned, element) && strings.Contains(dep, ".") && !strings.Contains(dep, "prometheus") {
					t.Errorf("%s links %s", pkg, dep)
				}
			}
		}
	}
}
