package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/store"
	"github.com/etastream/etastream/stages/internal/train"
)

// Check carries out stages.Check.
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
	for _, spec := range append(store.OwnTopics(cfg), kafka.TopicSpec{Name: cfg.Kafka.Input}) {
		partitions, err := client.Partitions(ctx, spec.Name)
		switch {
		case err == nil:
			fmt.Fprintf(out, "  topic %s, with %d partition(s)\n", spec.Name, partitions)
			err = store.CheckTopic(ctx, client, spec, log)
			hasState = hasState || spec.Name == cfg.Kafka.State
		case errors.Is(err, kafka.ErrNoTopic) && cfg.Kafka.CreateTopics && spec.Name != cfg.Kafka.Input:
			fmt.Fprintf(out, "  no topic %s: the job will create it\n", spec.Name)
			err = nil
		}
		problems = append(problems, err)
	}
	state := &store.State{}
	if hasState {
		if state, err = store.OpenState(ctx, client, cfg.Kafka.State); err != nil {
			return errors.Join(append(problems, err)...)
		}
	}
	return errors.Join(append(problems, checkState(ctx, cfg, state, out, log))...)
}

func checkState(ctx context.Context, cfg *config.Config, state *store.State, out io.Writer, log *slog.Logger) error {
	if state.Head == nil {
		fmt.Fprintln(out, "  no state: the job will start at the earliest offset")
		return nil
	}
	learner, head, err := train.Load(ctx, cfg, state, learn.Source{}, log)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "  state of lineage %s, with %d rows: the job will go on from it\n", head.Lineage, learner.Counts().Rows)
	for _, change := range head.Compare(cfg).Adopted {
		fmt.Fprintf(out, "  %s: the model is kept, and trains on under the new value\n", change)
	}
	if head.Held != "" {
		fmt.Fprintf(out, "  newer models are held back by the %s\n", head.Held)
	}
	return nil
}

func printNeeds(cfg *config.Config, out io.Writer) {
	k := &cfg.Kafka
	create := ""
	if k.CreateTopics {
		create = "; Create, if it is missing"
	}
	const compacted = "1 partition, cleanup.policy=compact, segment.bytes=16777216, segment.ms=60000"
	fmt.Fprintf(out, "Topics needed\n  %s: any partitions\n  %s: %s\n  %s: %s\n  %s: any settings\n", k.Input, k.Models, compacted, k.State, compacted, k.Rejects)
	fmt.Fprintf(out, "\nACLs needed\n  group %s: Read\n  topic %s: Read, Describe, DescribeConfigs\n", k.Group, k.Input)
	for _, topic := range []string{k.Models, k.State} {
		fmt.Fprintf(out, "  topic %s: Read, Write, Describe, DescribeConfigs%s\n", topic, create)
	}
	fmt.Fprintf(out, "  topic %s: Write, Describe%s\n", k.Rejects, create)
}
