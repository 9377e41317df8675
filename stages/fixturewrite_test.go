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
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/testkit/jobtest"
)

// TestWriteMissingFixtures has the released binary that ETASTREAM_TEST_RELEASE
// names write the fixtures that have no file yet. None ever changes.
func TestWriteMissingFixtures(t *testing.T) {
	if os.Getenv("ETASTREAM_TEST_RELEASE") == "" {
		t.Skip("ETASTREAM_TEST_RELEASE is not set")
	}
	format := slices.Max(releasedFormats)
	for name, f := range fixtures {
		if _, err := os.Stat(fixturePath(format, name)); err == nil {
			continue
		}
		j := f.job(t)
		stored, k := storedTopics{}, &j.Config.Kafka
		if f.unread == 0 {
			f.send(j, 0, 1, f.rows)
			runRelease(j)
		} else {
			killInARound(j.With("publish.every: 200ms", "publish.history: 1"), f)
			got, err := j.Client.Fetch(j.Context(), k.Input, 1, 0, kafka.FetchOptions{})
			j.Must(err)
			stored.Second = got.Records
		}
		stored.Input, stored.State, stored.Models = j.Read(k.Input), compacted(j.Read(k.State)), compacted(j.Read(k.Models))
		wantFormat(j, stored.State, format)
		pack(j, fixturePath(format, name), stored)
	}
}

func pack(j *jobtest.Job, path string, topics any) {
	j.Must(os.MkdirAll(filepath.Dir(path), 0o750))
	file, err := os.Create(path)
	j.Must(err)
	packed := gzip.NewWriter(file)
	j.Must(errors.Join(json.NewEncoder(packed).Encode(topics), packed.Close(), file.Close()))
}

// eventFixtures bring a job into each state of fixtureevents_test.go, with the released binary.
var eventFixtures = map[string]func(t *testing.T) *jobtest.Job{
	"waiting": func(t *testing.T) *jobtest.Job {
		j := eventJob(t, byTerminal, oneHalfLife)
		waitingStream().before.send(j)
		interruptRelease(j)
		return j
	},
	"first-events": func(t *testing.T) *jobtest.Job {
		j := eventJob(t)
		firstEventsStream().before.send(j)
		interruptRelease(j)
		return j
	},
	"first-learned": func(t *testing.T) *jobtest.Job {
		j := eventJob(t, learnAtOnce...)
		firstEventsStream().before.send(j)
		interruptRelease(j)
		return j
	},
	"backfill": func(t *testing.T) *jobtest.Job {
		j, _, _ := backfillJob(t)
		worker, log := startRelease(j.With("publish.every: 10ms", "publish.history: 1"), "--backfill", j.Config.Backfill[0])
		j.Until("a model is published", func() bool { return log.Has("published") })
		stopRelease(j, worker)
		return j
	},
	"retraining": func(t *testing.T) *jobtest.Job {
		j := eventJob(t, byTerminal, oneHalfLife)
		retrainingStream().before.send(j)
		runRelease(j.With("kernels: [{type: linear}, {type: gaussian, features: 32}]"))
		interruptRelease(j.With(worseConfig...), "--retrain")
		return j
	},
	"shelves": func(t *testing.T) *jobtest.Job {
		j := eventJob(t, byTerminal, oneHalfLife)
		j.Grow(2)
		waitingStream().before.send(j)
		first, firstLog := startRelease(j)
		second, secondLog := startRelease(j)
		j.Until("they share the events", func() bool { return firstLog.Has("shelves=") || secondLog.Has("shelves=") })
		if firstLog.Has("shelves=") {
			first, second = second, first
		}
		j.Must(second.Process.Signal(syscall.SIGTERM)) // the helper, for which the leader saves
		j.Must(errors.Join(second.Wait(), first.Process.Kill()))
		return j
	},
}

// TestWriteMissingEventFixtures is the same for jobs with an event time.
func TestWriteMissingEventFixtures(t *testing.T) {
	if os.Getenv("ETASTREAM_TEST_RELEASE") == "" {
		t.Skip("ETASTREAM_TEST_RELEASE is not set")
	}
	format := slices.Max(releasedFormats)
	for name, run := range eventFixtures {
		path := fixturePath(format, name)
		if _, err := os.Stat(path); err == nil {
			continue
		}
		j, topics := run(t), map[string][]kafka.Record{}
		for _, topic := range []string{j.Config.Kafka.State, j.Config.Kafka.Models, j.Config.History.Topic} {
			topics[topic] = compacted(j.Read(topic))
		}
		wantFormat(j, topics[j.Config.Kafka.State], format)
		pack(j, path, topics)
	}
}

func wantFormat(j *jobtest.Job, state []kafka.Record, format int) {
	if wrote := state[0].Header("format"); wrote != strconv.Itoa(format) {
		j.Fatalf("the binary writes format %s, and not %d", wrote, format)
	}
}

// compacted returns the records that compaction would leave in the end.
func compacted(records []kafka.Record) []kafka.Record {
	last := map[string]int64{}
	for _, r := range records {
		last[string(r.Key)] = r.Offset
	}
	return slices.DeleteFunc(records, func(r kafka.Record) bool { return r.Value == nil || r.Offset != last[string(r.Key)] })
}

func runRelease(j *jobtest.Job) {
	worker, log := startRelease(j, "--until-end")
	if err := worker.Wait(); err != nil {
		j.Fatalf("%v after:\n%s", err, log.Tail())
	}
}

// interruptRelease stops a worker that has read its backlog, and has not yet seen a second of
// silence. That would have it take the labels that it has read ahead, and end waits early.
func interruptRelease(j *jobtest.Job, flags ...string) {
	worker, log := startRelease(j, flags...)
	j.Until("the worker leads", func() bool { return log.Has("leading") })
	time.Sleep(800 * time.Millisecond)
	stopRelease(j, worker)
}

func stopRelease(j *jobtest.Job, worker *exec.Cmd) {
	j.Must(worker.Process.Signal(syscall.SIGTERM))
	j.Must(worker.Wait())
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
