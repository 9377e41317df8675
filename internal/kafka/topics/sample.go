package topics

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
)

// Sample returns the first records of the input's partitions that have a value, up to some
// 20,000 or 64 MiB. It joins no group.
func Sample(ctx context.Context, cfg *config.Config, log *slog.Logger) (records []kafka.Record, err error) {
	client, err := Connect(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	reader := client.NewReader()
	defer reader.Close()
	partitions, err := client.Partitions(ctx, cfg.Kafka.Input)
	for p := 0; err == nil && p < partitions; p++ {
		cursor, end := kafka.Cursor{Reader: reader, Topic: cfg.Kafka.Input, Partition: p, SkipLost: true}, int64(0)
		cursor.Offset, end, err = client.Offsets(ctx, cfg.Kafka.Input, p)
		for count, size := 1+20_000/partitions, (64<<20)/partitions; err == nil && cursor.Offset < end && count > 0 && size > 0; {
			var got kafka.Stretch
			got, err = cursor.Next(ctx)
			for _, r := range got.Records {
				if r.Value != nil && count > 0 {
					records, count, size = append(records, r), count-1, size-len(r.Value)
				}
			}
		}
		cursor.Close()
	}
	if err == nil && len(records) == 0 {
		err = fmt.Errorf("the topic %s has no message to sample", cfg.Kafka.Input)
	}
	return records, err
}
