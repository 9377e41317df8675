package store

import (
	"fmt"
	"maps"
	"slices"

	"github.com/etastream/etastream/internal/kafka"
)

// Position is the first row of a partition that has not been counted.
type Position struct {
	Offset int64 `json:"offset"`
	Row    int   `json:"row,omitempty"` // within that offset's message
	kafka.Mark
}

// LabelPartitions is added to the number of a partition of the label topic.
const LabelPartitions = 1 << 20

// Progress is what has been read of the input.
type Progress struct {
	// Positions lacks the partitions of which nothing has been read.
	Positions map[int]Position `json:"positions"`
	// Ends holds each partition's end offset, as last seen.
	Ends             map[int]int64 `json:"ends"`
	RejectedMessages int64         `json:"rejected_messages"`
	LostOffsets      int64         `json:"lost_offsets"`
	// Skipped counts the changes that held no row, such as Debezium's deletes.
	Skipped  int64    `json:"skipped,omitempty"`
	Backfill Backfill `json:"backfill,omitzero"`
}

// Backfill is how far a job has come through the files that it starts with.
type Backfill struct {
	Files string `json:"files"` // a digest of their names and sizes
	File  int    `json:"file"`  // the first row not counted: in which, and after how many
	Row   int    `json:"row"`
	Done  bool   `json:"done,omitempty"`
}

// Clone returns a copy whose maps can be written.
func (p Progress) Clone() Progress {
	positions, ends := map[int]Position{}, map[int]int64{}
	maps.Copy(positions, p.Positions)
	maps.Copy(ends, p.Ends)
	p.Positions, p.Ends = positions, ends
	return p
}

func (p Progress) validate() error {
	for partition, at := range p.Positions {
		if partition < 0 || at.Offset < 0 || at.Row < 0 {
			return fmt.Errorf("partition %d has a negative position", partition)
		}
	}
	return nil
}

// Lag returns the number of a partition's offsets that are yet to be read.
func (p Progress) Lag(partition int) int64 {
	return max(0, p.Ends[partition]-p.Positions[partition].Offset)
}

// Reaches reports whether it is at or past some positions.
func (p Progress) Reaches(positions map[int]Position) bool {
	for partition, at := range positions {
		if p.Positions[partition].Offset < at.Offset {
			return false
		}
	}
	return true
}

// Behind reports whether any partition has a lag.
func (p Progress) Behind() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(p.Ends)), func(partition int) bool { return p.Lag(partition) > 0 })
}
