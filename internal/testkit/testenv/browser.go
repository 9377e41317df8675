package testenv

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var screenshots = flag.String("screenshots", "", "save pictures of the page in this `directory`")

func chromium(t *testing.T) string {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		Missing(t, "chromium on PATH")
	}
	return path
}

func headless(t *testing.T) []string {
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--hide-scrollbars", "--user-data-dir=" + t.TempDir(),
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	return flags
}

// Browse returns the page as Chromium has drawn it, having seen no complaint in its console.
func Browse(t *testing.T, url string, flags ...string) string {
	t.Helper()
	flags = slices.Concat(headless(t), []string{"--enable-logging=stderr", "--virtual-time-budget=1500", "--window-size=1360,1080", "--dump-dom"}, flags)
	if *screenshots != "" {
		flags = append(flags, "--screenshot="+filepath.Join(*screenshots, filepath.Base(t.Name())+".png"))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var log strings.Builder
	cmd := exec.CommandContext(ctx, chromium(t), append(flags, url)...)
	cmd.Stderr = &log
	dom, err := cmd.Output()
	if err != nil || strings.Contains(log.String(), ":CONSOLE") {
		t.Fatalf("chromium: %v\n%s", err, &log)
	}
	return string(dom)
}
