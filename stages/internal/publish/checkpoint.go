package publish

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/store"
)

// checkpoint returns the next manifest, and the parts that it adds.
func (p *Publisher) checkpoint(w Work, occasion Occasion) (*store.Manifest, map[string][]byte, error) {
	saved, err := w.Learner.Save(p.hasPart)
	if err != nil {
		return nil, nil, err
	}
	next := p.base.Next()
	next.Settings, next.Progress, next.Sharing = store.Settings(p.cfg), w.Progress.Clone(), w.Sharing
	next.Doubts, next.Edition = w.Status.Doubts, w.Status.Editions.Current
	next.Forget = nil
	if !next.Standby {
		next.Troubles = w.Troubles
	}
	if w.Status.Join != nil {
		next.Progress.Waiting = w.Status.Join.Waiting
	}
	if w.Progress.Reaches(next.Relearn) {
		next.Relearn = nil
	}
	if counts := w.Learner.Counts(); counts.Drifts > p.drifts {
		const kept = 20
		earlier := slices.Clip(next.Drifts[max(len(next.Drifts)-kept+1, 0):])
		next.Drifts = append(earlier, report.Event{Time: time.Now().UTC(), Kind: "drift", Rows: counts.Rows})
	}
	if w.Stream == nil && (p.cfg.Timed() || occasion >= Routine && p.mayReplay(w, saved.Fresh)) {
		next.Checkpoint.Replay = &store.Replay{From: p.base.Progress.Positions, To: next.Progress.Positions}
		if p.Unstored() {
			next.Checkpoint.Replay.From = p.base.Checkpoint.Replay.From
		}
		return next, nil, nil
	}
	next.Checkpoint = name(saved, p.base.Checkpoint.Parts, next.Sequence)
	return next, saved.Fresh, nil
}

// name lists a checkpoint's parts with the sequence numbers under which they are written.
func name(saved *checkpoint.Writer, stored map[string]int64, sequence int64) store.Checkpoint {
	c := store.Checkpoint{Root: saved.Root, Parts: map[string]int64{}}
	for _, name := range saved.Names {
		c.Parts[name] = stored[name]
		if saved.Fresh[name] != nil || saved.Sent[name] {
			c.Parts[name] = sequence
		}
	}
	return c
}

// addStream stores the earlier stages.
func (p *Publisher) addStream(ctx context.Context, stream *flow.Saved, next *store.Manifest, fresh map[string][]byte) error {
	stored := p.base.Stream.Parts
	saved := checkpoint.NewWriter(func(name string) bool { _, ok := stored[name]; return ok })
	saved.Send = func(name string, data []byte) error { return p.session.State.WritePart(ctx, next, name, data) }
	saved.Place = checkpoint.Place{Lineage: next.Lineage, Sequence: next.Sequence, Stored: slices.Collect(maps.Keys(stored))}
	if err := stream.Write(saved); err != nil {
		return err
	}
	next.SetStream(name(saved, stored, next.Sequence))
	maps.Copy(fresh, saved.Fresh)
	return nil
}

// MayReplay reports whether routine work had better be left for a restart to do again. It then
// needs no stream, whose history so gathers its changes for fewer pages.
func (p *Publisher) MayReplay(w Work) bool {
	saved, err := w.Learner.Save(p.hasPart)
	return err == nil && p.mayReplay(w, saved.Fresh)
}

func (p *Publisher) hasPart(name string) bool {
	_, stored := p.base.Checkpoint.Parts[name]
	return stored
}

// mayReplay reports whether the fresh parts had better be left for a restart to make again.
func (p *Publisher) mayReplay(w Work, fresh map[string][]byte) bool {
	size, was, is := 0, p.base.Progress, w.Progress
	for _, part := range fresh {
		size += len(part)
	}
	for partition, at := range is.Positions {
		if _, begun := was.Positions[partition]; at.Row > 0 || !begun { // or a rewind could not tell where the stretch starts
			return false
		}
	}
	if p.cfg.Timed() && is.Behind() { // its last rows were judged by those after them, which a replay would lack
		return false
	}
	repeatable := w.Sharing == "" && is.LostOffsets == was.LostOffsets && is.Backfill == was.Backfill &&
		maps.Equal(store.Settings(p.cfg), p.base.Settings)
	return repeatable && time.Since(p.stored) < storeEvery && int64(size) > bytesPerRow*(w.Rows()-p.storedRows)
}
