package stages

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/stages/internal/crew"
	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/store"
)

// Check reports what a job needs of its cluster, what is there, and what the
// config would do to stored state. It changes nothing, and returns every problem.
func Check(ctx context.Context, cfg *config.Config, out io.Writer, log *slog.Logger) error {
	printNeeds(cfg, out)
	client, err := topics.Connect(ctx, cfg, log)
	if err != nil {
		return err
	}
	defer client.Close()
	fmt.Fprintln(out, "\nFound")
	var problems []error
	hasState := false
	for _, spec := range slices.Concat(store.OwnTopics(cfg), inputs(cfg)) {
		partitions, err := client.Partitions(ctx, spec.Name)
		switch {
		case err == nil:
			fmt.Fprintf(out, "  topic %s, with %d partition(s)\n", spec.Name, partitions)
			err = store.CheckTopic(ctx, client, spec, log)
			hasState = hasState || spec.Name == cfg.Kafka.State
		case errors.Is(err, kafka.ErrNoTopic) && cfg.Kafka.CreateTopics && !slices.Contains(inputs(cfg), spec):
			fmt.Fprintf(out, "  no topic %s: the job will create it\n", spec.Name)
			err = client.TryCreate(ctx, spec)
		}
		problems = append(problems, err)
	}
	problems = append(problems, checkRights(ctx, cfg, client, out), checkScores(ctx, cfg, client))
	if err := errors.Join(problems...); err != nil {
		return err
	}
	if err := checkFramings(ctx, cfg, client, log); err != nil {
		return err
	}
	state := &store.State{}
	if hasState {
		if state, err = store.OpenState(ctx, client, cfg.Kafka.State); err != nil {
			return err
		}
	}
	return checkState(ctx, cfg, client, state, out, log)
}

func checkScores(ctx context.Context, cfg *config.Config, client *kafka.Client) error {
	if cfg.Score.Inline {
		return topics.CheckScores(ctx, client, cfg.Kafka.Input, cfg.Score.Output)
	}
	return nil
}

// need is the rights that a job needs on a topic, besides Describe.
type need struct {
	topic  string
	rights []kmsg.ACLOperation
}

func inputs(cfg *config.Config) []kafka.TopicSpec {
	all := []kafka.TopicSpec{{Name: cfg.Kafka.Input}, {Name: cfg.Labels.Input}}
	return slices.DeleteFunc(slices.Compact(all), func(s kafka.TopicSpec) bool { return s.Name == "" })
}

func needs(cfg *config.Config) (all []need) {
	for _, spec := range inputs(cfg) {
		all = append(all, need{spec.Name, []kmsg.ACLOperation{kafka.Read}})
	}
	for _, spec := range store.OwnTopics(cfg) {
		rights := []kmsg.ACLOperation{kafka.Write}
		if spec.Compacted {
			rights = []kmsg.ACLOperation{kafka.Read, kafka.Write}
		}
		all = append(all, need{spec.Name, rights})
	}
	return all
}

func checkRights(ctx context.Context, cfg *config.Config, client *kafka.Client, out io.Writer) error {
	problems := []error{client.CheckGroup(ctx, cfg.Kafka.Group)}
	for _, n := range needs(cfg) {
		told, err := client.CheckRights(ctx, n.topic, n.rights...)
		problems = append(problems, err)
		if !told && err == nil {
			fmt.Fprintf(out, "  the broker does not tell this user's rights on %s, so they are not checked\n", n.topic)
		}
	}
	return errors.Join(problems...)
}

func checkState(ctx context.Context, cfg *config.Config, client *kafka.Client, state *store.State, out io.Writer, log *slog.Logger) error {
	if state.Head == nil {
		fmt.Fprintln(out, "  no state: the job will start at the earliest offset")
		return nil
	}
	if state.Head.Awaits(cfg) {
		fmt.Fprintln(out, "  the live model is of another config, and stays until this one's has caught up with it")
		state.StandBy()
	}
	if !state.Head.Fits(cfg) {
		return checkRetraining(ctx, cfg, client, state.Head, out)
	}
	var head *store.Manifest
	var chain *flow.Chain
	err := state.LoadFor(ctx, cfg, func(m *store.Manifest, read store.PartReader) (err error) {
		head = m
		chain, err = flow.Load(flow.Config{Job: cfg, Log: log}, flow.Roots{Stream: m.Stream.Root, Learner: m.Checkpoint.Root}, read)
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "  state of lineage %s, with %d rows: the job will go on from it\n", head.Lineage, chain.Learner().Counts().Rows)
	if head.Checkpoint.Replay != nil {
		fmt.Fprintln(out, "  the rows of the last few minutes are not stored, and will be read again first")
	}
	for _, change := range head.Compare(cfg).Adopted {
		fmt.Fprintf(out, "  %s: the model is kept, and trains on under the new value\n", change)
	}
	if hold := head.Publishing.Hold(); hold != "" {
		fmt.Fprintf(out, "  newer models are held back by the %s\n", hold)
	}
	return nil
}

// checkRetraining is for a config that does not fit the state.
func checkRetraining(ctx context.Context, cfg *config.Config, client *kafka.Client, head *store.Manifest, out io.Writer) error {
	scarce, err := head.Scarcity(ctx, client, cfg)
	if err != nil {
		return err
	}
	if scarce != "" {
		fmt.Fprintln(out, " ", scarce)
	}
	if !cfg.Retrain {
		return head.Compare(cfg).Err()
	}
	fmt.Fprintln(out, "  state of another config: a new model will be trained, while the old one stays live")
	return nil
}

func printNeeds(cfg *config.Config, out io.Writer) {
	k := &cfg.Kafka
	create := ""
	if k.CreateTopics {
		create = "; Create, if it is missing"
	}
	compacted := "1 partition, 3 replicas, min.insync.replicas=2, " + strings.Join(kafka.CompactSettings, ", ")
	topics, rights := "Topics needed\n", fmt.Sprintf("\nACLs needed\n  group %s: Read\n", k.Group)
	for _, spec := range inputs(cfg) {
		topics += fmt.Sprintf("  %s: any partitions\n", spec.Name)
		rights += fmt.Sprintf("  topic %s: Read, Describe\n", spec.Name)
	}
	for _, spec := range store.OwnTopics(cfg) {
		settings, needed := "any settings", "Write, Describe"
		if spec.Compacted {
			settings, needed = compacted, "Read, Write, Describe, DescribeConfigs"
		}
		topics += fmt.Sprintf("  %s: %s\n", spec.Name, settings)
		rights += fmt.Sprintf("  topic %s: %s%s\n", spec.Name, needed, create)
	}
	if cfg.Timed() {
		work := crew.Topic(k.Work)
		topics += fmt.Sprintf("  %s, only for several workers: %d partitions, %s\n", work.Name, work.Partitions, strings.Join(work.Settings(), ", "))
		rights += fmt.Sprintf("  topic %s, only for several workers: Read, Write, Describe%s\n", work.Name, create)
	}
	fmt.Fprint(out, topics, rights)
}
