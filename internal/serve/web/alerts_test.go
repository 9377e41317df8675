package web

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/testkit/testenv"
	"github.com/etastream/etastream/schemas"
)

func inRoot(t *testing.T, path string) string {
	data, err := os.ReadFile(filepath.Join(testenv.Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheAlertsNameOnlyWhatIsServed(t *testing.T) {
	rules, served := inRoot(t, "configs/alerts.yaml"), strings.Fields(inRoot(t, "api/metrics.txt"))
	for _, match := range regexp.MustCompile(`[ (](etastream_\w+)`).FindAllStringSubmatch(rules, -1) {
		if !slices.Contains(served, match[1]) {
			t.Errorf("there is no metric %s", match[1])
		}
	}
	for _, match := range regexp.MustCompile(`kind=~?"(.*?)"`).FindAllStringSubmatch(rules, -1) {
		for pattern := range strings.SplitSeq(match[1], "|") {
			matches := func(kind schemas.TroubleKind) bool {
				return regexp.MustCompile("^" + pattern + "$").MatchString(string(kind))
			}
			if !slices.ContainsFunc(schemas.TroubleKinds, matches) {
				t.Errorf("there is no trouble %s", pattern)
			}
		}
	}
}

func TestEveryTroubleIsDocumented(t *testing.T) {
	page := inRoot(t, "docs/monitoring.md")
	for _, kind := range schemas.TroubleKinds {
		if !strings.Contains(page, "`"+string(kind)+"`") {
			t.Errorf("docs/monitoring.md lacks %s", kind)
		}
	}
}

func TestPrometheusLoadsTheAlertsAndTheyFire(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		testenv.Missing(t, "promtool on PATH")
	}
	for _, args := range [][]string{{"check", "rules", "configs/alerts.yaml"}, {"test", "rules", "configs/testdata/alerts_test.yaml"}} {
		cmd := exec.CommandContext(t.Context(), "promtool", args...)
		cmd.Dir = testenv.Root()
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
}
