package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/internal/testkit/testenv"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "etastream-e2e")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "pipeline.exe") // Windows needs the ending, and others ignore it
	build := exec.Command("go", "build", "-o", binary, "./cmd/pipeline")
	build.Dir = testenv.Root()
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// process is the binary, running in an empty directory. It ends with its test.
type process struct {
	jobtest.Log // standard output and error
	cmd         *exec.Cmd
	done        chan struct{}
}

func start(t testing.TB, config string, args ...string) *process {
	t.Helper()
	p := &process{cmd: exec.Command(binary, args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = t.TempDir(), &p.Log, &p.Log
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ETASTREAM_") })
	if config != "" {
		if err := os.WriteFile(filepath.Join(p.cmd.Dir, "job.yaml"), []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		p.cmd.Args = append(p.cmd.Args, "-c", "job.yaml")
	}
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // the status is in ProcessState
		close(p.done)
	}()
	t.Cleanup(func() {
		if !p.exited() && t.Failed() {
			t.Logf("a process was still running:\n%s", p.Tail())
		}
		p.kill()
	})
	return p
}

func startWorker(j *jobtest.Job, flags ...string) *process {
	j.Helper()
	return start(j, j.YAML, append([]string{"run"}, flags...)...)
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.done
}

func (p *process) wantExit(t testing.TB, status int) *process {
	t.Helper()
	jobtest.Until(t, "the process exits", p.exited)
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		t.Fatalf("%v exited with %d, want %d:\n%s", p.cmd.Args[1:], got, status, p.Tail())
	}
	return p
}

func (p *process) wantAlive(t testing.TB) {
	t.Helper()
	if p.exited() {
		t.Fatalf("a worker ended by itself:\n%s", p.Tail())
	}
}

// await waits until the output holds the text once more than it did.
func (p *process) await(t testing.TB, text string, had int) {
	t.Helper()
	jobtest.Until(t, "a worker logs "+text, func() bool {
		p.wantAlive(t)
		return strings.Count(p.String(), text) > had
	})
}
