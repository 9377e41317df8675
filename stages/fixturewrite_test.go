//go:build unix

package stages_test

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/testkit/jobtest"
)

// TestWriteMissingFixtures has the released binary that ETASTREAM_TEST_RELEASE
// names write the fixtures that have no file yet. None ever changes.
func TestWriteMissingFixtures(t *testing.T) {
	if os.Getenv("ETASTREAM_TEST_RELEASE") == "" {
		t.Skip("ETASTREAM_TEST_RELEASE is not set")
	}
	for name, f := range fixtures {
		if _, err := os.Stat(fixturePath(name)); err == nil {
			continue
		}
		j := f.job(t)
		stored, k := storedTopics{}, &j.Config.Kafka
		if f.unread == 0 {
			f.send(j, 0, 1, f.rows)
			worker, _ := startRelease(j, "--until-end")
			j.Must(worker.Wait())
		} else {
			killInARound(j.With("publish.every: 200ms", "publish.history: 1"), f)
			got, err := j.Client.Fetch(j.Context(), k.Input, 1, 0, kafka.FetchOptions{})
			j.Must(err)
			stored.Second = got.Records
		}
		stored.Input, stored.State, stored.Models = j.Read(k.Input), j.Read(k.State), j.Read(k.Models)
		file, err := os.Create(fixturePath(name))
		j.Must(err)
		packed := gzip.NewWriter(file)
		j.Must(errors.Join(json.NewEncoder(packed).Encode(stored), packed.Close(), file.Close()))
	}
}

func startRelease(j *jobtest.Job, flags ...string) (*exec.Cmd, *jobtest.Log) {
	config, log := filepath.Join(j.TempDir(), "job.yaml"), new(jobtest.Log)
	j.Must(os.WriteFile(config, []byte(j.YAML), 0o600))
	cmd := exec.CommandContext(j.Context(), os.Getenv("ETASTREAM_TEST_RELEASE"), append([]string{"run", "-c", config}, flags...)...)
	cmd.Env, cmd.Stderr = []string{}, log
	j.Must(cmd.Start())
	return cmd, log
}

// killInARound pauses the leader of two workers, so that the helper's contribution
// stays on the state topic.
func killInARound(j *jobtest.Job, f fixture) {
	j = j.With("kafka.session_timeout: 10s")
	leader, leaderLog := startRelease(j)
	helper, helperLog := startRelease(j)
	leads := func(log *jobtest.Log) bool {
		lines := strings.Split(log.String(), "partitions assigned")
		return strings.Contains(lines[len(lines)-1], "partitions=[0] ")
	}
	j.Until("the workers have a partition each", func() bool { return leads(leaderLog) || leads(helperLog) })
	if leads(helperLog) {
		leader, helper = helper, leader
	}
	for turn := range 2 {
		f.send(j, 0, uint64(10+turn), f.rows/4)
		f.send(j, 1, uint64(20+turn), f.rows/4)
		j.AwaitRows((turn + 1) * f.rows / 2)
	}
	j.Must(leader.Process.Signal(syscall.SIGSTOP))
	before := len(j.Read(j.Config.Kafka.State))
	f.send(j, 1, 30, f.unread)
	j.Until("the helper offers its work", func() bool {
		return slices.ContainsFunc(j.Read(j.Config.Kafka.State)[before:], func(r kafka.Record) bool { return r.Header("type") == "contribution" })
	})
	j.Must(errors.Join(leader.Process.Kill(), helper.Process.Kill()))
}
