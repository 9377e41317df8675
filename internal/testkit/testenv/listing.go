package testenv

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Listing compares lines with a file in api/, where the names that are kept for
// ever are listed. With ETASTREAM_TEST_UPDATE set it rewrites the file instead.
func Listing(t testing.TB, name string, lines []string) {
	t.Helper()
	path := filepath.Join(Root(), "api", name)
	if os.Getenv("ETASTREAM_TEST_UPDATE") != "" {
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.Split(strings.TrimSpace(string(data)), "\n")
	for _, line := range listed {
		if !slices.Contains(lines, line) {
			t.Errorf("api/%s: gone, which breaks users: %s", name, line)
		}
	}
	for _, line := range lines {
		if !slices.Contains(listed, line) {
			t.Errorf("api/%s: not listed; if it is to be kept for ever, run with ETASTREAM_TEST_UPDATE=1: %s", name, line)
		}
	}
}
