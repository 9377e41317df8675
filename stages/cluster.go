package stages

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/store"
)

// cluster is a connection to a job's state and models.
type cluster struct {
	cfg    *config.Config
	log    *slog.Logger
	client *kafka.Client
	state  *store.State
	models *store.Models
}

// openCluster reads a job's topics, after making and checking them if asked to.
func openCluster(ctx context.Context, cfg *config.Config, prepare bool, log *slog.Logger) (c *cluster, err error) {
	client, err := topics.Connect(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			client.Close()
		}
	}()
	for _, spec := range ownTopics(cfg) {
		if prepare {
			if err = topics.Ensure(ctx, client, cfg, spec); err == nil {
				err = checkSettings(ctx, client, spec, log)
			}
		} else if spec.Compacted {
			_, err = client.Partitions(ctx, spec.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	c = &cluster{cfg: cfg, log: log, client: client}
	if c.state, err = store.OpenState(ctx, client, cfg.Kafka.State); err != nil {
		return nil, err
	}
	c.models, err = store.OpenModels(ctx, client, cfg.Kafka.Models)
	return c, err
}

// fresh returns the first manifest of a new lineage. Its versions start above all
// earlier ones, so that even a reader who ignores lineages moves on to it.
func (c *cluster) fresh() *store.Manifest {
	m := &store.Manifest{Lineage: store.NewID(), Sequence: c.models.Highest(), Covered: true}
	if head := c.state.Head; head != nil {
		m.Sequence = max(m.Sequence, head.Sequence+1)
	}
	return m
}

// begin starts a lineage if the state topic is empty. Of workers that do so
// together, one wins.
func (c *cluster) begin(ctx context.Context) error {
	if err := c.state.Sync(ctx, 0); err != nil { // so that the state is no older than the models
		return err
	}
	if head := c.state.Head; head != nil {
		if highest := c.models.Highest(); highest > head.Sequence {
			return fmt.Errorf("topic %s has version %d, which the state on %s has not reached, so no model of this job would become live; "+
				"does another job publish there? If not, run 'pipeline reset'", c.cfg.Kafka.Models, highest, c.cfg.Kafka.State)
		}
		return nil
	}
	if c.models.Highest() > 0 {
		c.log.Warn("there are models but no state, so the job starts afresh and will replace them", "state", c.cfg.Kafka.State)
	}
	_, err := c.state.Commit(ctx, c.fresh(), nil)
	if err == nil && c.state.Head == nil {
		return errors.New("the state topic did not keep what was written to it")
	}
	return err
}

// load returns the head's learner, together with that head.
func (c *cluster) load(ctx context.Context, earlier *learn.Learner, noWindow bool) (l *learn.Learner, head *store.Manifest, err error) {
	err = c.state.Load(ctx, func(m *store.Manifest, read func(string) ([]byte, error)) (err error) {
		if err := compareSettings(m, c.cfg).err(c.cfg); err != nil {
			return err
		}
		head = m
		l, err = learn.Load(c.cfg, c.log, learn.Source{Root: m.Checkpoint.Root, Read: read, Earlier: earlier, NoWindow: noWindow})
		return err
	})
	return l, head, err
}

// ownTopics lists the topics that a job writes.
func ownTopics(cfg *config.Config) []kafka.TopicSpec {
	return []kafka.TopicSpec{
		{Name: cfg.Kafka.Models, Compacted: true},
		{Name: cfg.Kafka.State, Compacted: true},
		{Name: cfg.Kafka.Rejects},
	}
}

// checkSettings refuses a topic whose settings could lose what the job stores.
func checkSettings(ctx context.Context, client *kafka.Client, spec kafka.TopicSpec, log *slog.Logger) error {
	if !spec.Compacted {
		return nil
	}
	warnings, err := client.CheckCompacted(ctx, spec.Name)
	for _, warning := range warnings {
		log.Warn(warning)
	}
	return err
}
