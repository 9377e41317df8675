package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/files"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/join"
)

// backfill has a new job learn from its files, before the topic. How far it has come is
// saved with the learner, like a partition's position. It reports whether the role is over.
func (l *leader) backfill(ctx context.Context) (over bool, err error) {
	at, paths := &l.progress.Backfill, l.w.cfg.Backfill
	switch begun := at.Files != ""; {
	case at.Done, !begun && paths == nil:
		return false, nil
	case paths == nil:
		return true, errors.New("a backfill has begun and not ended: run with the same --backfill, or start afresh with 'pipeline reset'")
	case !begun && (l.learner.Counts().Rows > 0 || l.join != nil && l.join.Counts().Waiting > 0):
		l.w.log.Warn("--backfill is only for a new job, and this one has learned from its topic: the files are not read")
		return false, nil
	}
	all, err := files.Open(paths...)
	if err != nil {
		return true, fmt.Errorf("--backfill: %w", err)
	}
	if at.Files != "" && at.Files != all.Digest() {
		return true, errors.New("--backfill names other files than when it began: put them back, or start afresh with 'pipeline reset'")
	}
	if at.Files = all.Digest(); l.join != nil {
		if over, err = l.replayFiles(ctx, all); over || err != nil {
			return true, err
		}
	}
	for ; l.join == nil && at.File < len(all.Parts); at.File, at.Row = at.File+1, 0 {
		l.w.log.Info("backfilling", "file", all.Parts[at.File].Name, "from_row", at.Row)
		if over, err = l.learnFile(ctx, all.Parts[at.File]); over || err != nil {
			return true, err
		}
	}
	if at.Done = true; l.learner.Counts().Rows == 0 && (l.join == nil || l.join.Counts().Waiting == 0) {
		return true, fmt.Errorf("--backfill: the files have no usable row with the label %q", l.w.cfg.Data.Labels[0])
	}
	l.w.log.Info("the backfill is done", "rows", l.learner.Counts().Rows)
	l.publisher.Changed(time.Now())
	return false, l.save(ctx, false)
}

func (l *leader) learnFile(ctx context.Context, file files.File) (over bool, err error) {
	at, faults := &l.progress.Backfill, encode.NewFaultLog(l.w.log, "row rejected")
	skip := at.Row
	err = file.Each(ctx, l.w.cfg.TrainingOptions(), l.w.log, func(b *table.Batch) (err error) {
		defer l.w.observe(l.learner, l.progress, l.head, nil)
		if err := l.learner.Check(b); err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
		passed := min(skip, b.Rows)
		if skip, b = skip-passed, b.Slice(passed, b.Rows); b.Rows > 0 {
			outcome, err := l.learner.Add(b, file.Name)
			if err != nil {
				return err
			}
			faults.Batch(file.Name, b, outcome.Faults)
			at.Row += b.Rows
			l.publisher.Changed(time.Now())
		}
		if over, err = l.attend(ctx, false, false, func() error { return l.save(ctx, true) }); over && err == nil {
			return files.ErrEnough
		}
		return err
	})
	return over, err
}

// replayFiles is learnFile for events that have a time. The position counts rows in that order.
func (l *leader) replayFiles(ctx context.Context, all files.File) (over bool, err error) {
	l.w.log.Info("backfilling", "from_row", l.progress.Backfill.Row)
	err = l.join.Replay(ctx, join.Replay{Events: all, Taken: &l.progress.Backfill.Row, Between: func() (err error) {
		l.w.observe(l.learner, l.progress, l.head, nil)
		l.publisher.Changed(time.Now())
		if over, err = l.attend(ctx, false, false, func() error { return l.save(ctx, true) }); over && err == nil {
			return files.ErrEnough
		}
		return err
	}})
	if errors.Is(err, files.ErrEnough) {
		return true, nil
	} else if err == nil {
		l.join.Cover()
	}
	return over, err
}
