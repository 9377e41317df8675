package kafka

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etastream/etastream/internal/testkit/brokertest"
)

func (f *fixture) cursor(partition int) *Cursor {
	r := f.NewReader()
	f.t.Cleanup(r.Close)
	return &Cursor{Reader: r, Topic: f.topic, Partition: partition}
}

// next waits for records or a loss.
func (f *fixture) next(c *Cursor) (s Stretch) {
	f.t.Helper()
	for err := error(nil); len(s.Records) == 0 && s.Lost == 0; check(f.t, err) {
		s, err = c.Next(f.ctx)
	}
	return s
}

// resumed returns a new cursor at the place of an old one, as after a restart.
func (f *fixture) resumed(old *Cursor, skipLost bool) *Cursor {
	c := f.cursor(old.Partition)
	c.Offset, c.Mark, c.SkipLost = old.Offset, old.Mark, skipLost
	return c
}

func TestATopicMadeAnewIsNoticed(t *testing.T) {
	t.Parallel()
	f := withTopic(t, brokertest.Addr(t), 1)
	f.write("a", "b")
	running := f.cursor(0)
	f.next(running)
	req := kmsg.DeleteTopicsRequest{TimeoutMillis: 30000, TopicNames: []string{f.topic}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &f.topic}}}
	_, err := req.RequestWith(f.ctx, f.peer())
	check(t, err)
	eventually(t, "it is gone", func() bool { _, err := f.Partitions(f.ctx, f.topic); return err != nil })
	check(t, f.CreateTopic(f.ctx, TopicSpec{Name: f.topic}))
	f.write("c", "d", "e")

	_, err = f.resumed(running, false).Next(f.ctx)
	wantError(t, err, "made anew", "on_lost_offset")
	running.SkipLost = true
	if loss, got := f.next(running), entries(f.next(running).Records); loss.Lost != 1 || !slices.Equal(got, []string{"0:c", "1:d", "2:e"}) {
		t.Errorf("after %+v it reads %q", loss, got)
	}
}

func TestOneReaderServesSeveralTopicsAndLargeMessages(t *testing.T) {
	t.Parallel()
	const partitions, each = 4, 3
	f := withTopic(t, brokertest.Addr(t), partitions)
	reader, value := f.cursor(0).Reader, []byte(strings.Repeat("x", 300_000))
	var reading sync.WaitGroup
	for _, topic := range []string{f.topic, f.topic + "-labels"} {
		check(t, f.CreateTopic(f.ctx, TopicSpec{Name: topic, Partitions: partitions}))
		for p := range partitions {
			_, err := f.Produce(f.ctx, topic, p, slices.Repeat([]Record{{Key: []byte(topic), Value: value}}, each)...)
			check(t, err)
			reading.Go(func() {
				for c := (&Cursor{Reader: reader, Topic: topic, Partition: p, MaxBytes: 1000}); c.Offset < each; {
					if got, err := c.Next(f.ctx); err != nil || len(got.Records) > 0 && string(got.Records[0].Key) != topic {
						t.Errorf("%s partition %d: %v", topic, p, err)
						return
					}
				}
			})
		}
	}
	reading.Wait()
}
