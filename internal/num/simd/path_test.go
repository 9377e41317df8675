package simd

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestGODEBUGRulesOutPaths(t *testing.T) {
	const child = "SIMD_TEST_PRINT_PATH"
	if os.Getenv(child) != "" {
		t.Logf("path=%s.", Path())
		return
	}
	if !strings.HasPrefix(Path(), "avx") {
		t.Skip("no x86 path is in use")
	}
	for setting, want := range map[string]string{"cpu.avx512f=off": "avx2", "cpu.avx2=off": "go", "cpu.fma=off": "go"} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), child+"=1", "GODEBUG="+setting)
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "path="+want+".") {
			t.Errorf("GODEBUG=%s: want %s, got error %v and output\n%s", setting, want, err, out)
		}
	}
}
