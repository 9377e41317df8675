package testenv

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var screenshots = flag.String("screenshots", "", "save pictures of the page in this `directory`")

// Browse returns the page as Chromium has drawn it, having seen no complaint in its console.
func Browse(t *testing.T, url string, flags ...string) string {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		Missing(t, "chromium on PATH")
	}
	flags = append([]string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(),
		"--enable-logging=stderr", "--virtual-time-budget=1500", "--hide-scrollbars", "--window-size=1360,1080", "--dump-dom"}, flags...)
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	if *screenshots != "" {
		flags = append(flags, "--screenshot="+filepath.Join(*screenshots, filepath.Base(t.Name())+".png"))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var log strings.Builder
	cmd := exec.CommandContext(ctx, chromium, append(flags, url)...)
	cmd.Stderr = &log
	dom, err := cmd.Output()
	if err != nil || strings.Contains(log.String(), ":CONSOLE") {
		t.Fatalf("chromium: %v\n%s", err, &log)
	}
	return string(dom)
}
