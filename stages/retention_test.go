package stages_test

import (
	"slices"
	"testing"

	"github.com/etastream/etastream/internal/testkit/jobtest"
)

// expireLabels deletes a partition's labels before some time, and returns the first that is left.
func (c *clicks) expireLabels(j *jobtest.Job, partition int, before float64) *post {
	j.Helper()
	labels := slices.DeleteFunc(between(c.labels, 0, forever), func(l *post) bool { return l.partition != partition })
	deleted := len(between(labels, 0, before))
	j.ExpireIn(j.Config.Labels.Input, int32(partition), int64(deleted))
	return labels[deleted]
}

// wantWithheld checks that the events of a stretch are dropped, and the others learned with their true labels.
func (c *clicks) wantWithheld(j *jobtest.Job, from, to float64) {
	j.Helper()
	u := j.AwaitEvents(len(c.events))
	n := u.Join
	const slack = minute // between a partition's labels
	if !near(float64(n.Withheld), to-from, slack) || n.Expired != n.Withheld || len(u.Troubles) > 0 {
		j.Errorf("the counts are %+v, where the events from %.0f to %.0f may have lost their labels", n, from, to)
	}
	negatives := len(c.events) - len(c.labels) - int(to-from)
	for _, l := range c.labels {
		if at := float64(l.event); at >= from && at <= to {
			negatives++
		}
	}
	if n.Defaulted > int64(negatives) {
		j.Errorf("%d events have the default, and only %d are known to have had no label", n.Defaulted, negatives)
	}
}

func TestLabelsThatRetentionTookGiveNoDefaults(t *testing.T) {
	mostlyArithmetic(t)
	for name, starts := range map[string][]float64{
		"evenly":        {3000, 3000, 3000},
		"unevenly":      {1000, 5000, 3000},
		"one partition": {0, 0, 5000},
	} {
		t.Run(name, func(t *testing.T) {
			j, c := clicksJob(t, 1, 3, linearKernel), newClicks(onset, 1, 3)
			c.send(j, 0, forever)
			var horizon float64
			for partition, start := range starts {
				horizon = max(horizon, c.expireLabels(j, partition, start).time)
			}
			runToEnd(j)
			c.wantWithheld(j, 0, horizon)
		})
	}
}

func TestTheLabelsHorizonOutlastsARestart(t *testing.T) {
	mostlyArithmetic(t)
	j, c := clicksJob(t, 1, 3, linearKernel), newClicks(onset, 1, 3)
	sendPosts(j, j.Config.Labels.Input, between(c.labels, 0, forever))
	first := c.expireLabels(j, 1, 5000)
	sendPosts(j, j.Config.Kafka.Input, c.events[:2000])
	runToEnd(j)
	sendPosts(j, j.Config.Kafka.Input, c.events[2000:])
	runToEnd(j)
	c.wantWithheld(j, 0, first.time)
}

func TestAFirstLabelFromTheFutureIsNoHorizon(t *testing.T) {
	mostlyArithmetic(t)
	j, c := clicksJob(t, 1, 3, linearKernel), newClicks(onset, 1, 3)
	first := between(c.labels, 5000, forever)[0]
	first.time += 20 * day
	c.send(j, 0, forever)
	c.expireLabels(j, first.partition, 5000)
	runToEnd(j)
	c.wantWithheld(j, 0, first.written)
}

func TestLabelsThatAStoppedJobLostGiveNoDefaults(t *testing.T) {
	mostlyArithmetic(t)
	const stopped = 5000
	j, c := clicksJob(t, 1, 3, linearKernel, "kafka.on_lost_offset: earliest"), newClicks(onset, 1, 3)
	sendPosts(j, j.Config.Labels.Input, between(c.labels, 0, stopped))
	sendPosts(j, j.Config.Kafka.Input, c.events[:2000]) // the next ones have all their labels too
	runToEnd(j)
	sendPosts(j, j.Config.Labels.Input, between(c.labels, stopped, forever))
	sendPosts(j, j.Config.Kafka.Input, c.events[2000:])
	first := c.expireLabels(j, 1, 8000)
	runToEnd(j)
	c.wantWithheld(j, stopped-clicksWait, first.time)
}
