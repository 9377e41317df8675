package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/files"
	"github.com/etastream/etastream/stages/internal/feed"
	"github.com/etastream/etastream/stages/internal/publish"
)

// errOver ends a pass over a file together with the role.
var errOver = errors.New("the role is over")

// backfill has a new job learn from its files, before the topic. How far it has come is
// saved with the learner, like a partition's position. It reports whether the role is over.
func (l *leader) backfill(ctx context.Context) (over bool, err error) {
	at, paths := &l.progress.Backfill, l.w.cfg.Backfill
	begun := at.Files != ""
	switch {
	case at.Done, !begun && paths == nil:
		return false, nil
	case paths == nil:
		return true, errors.New("a backfill has begun and not ended: run with the same --backfill, or start afresh with 'pipeline reset'")
	case !begun && !l.empty():
		l.w.log.Warn("--backfill is only for a new job, and this one has learned from its topic: the files are not read")
		return false, nil
	}
	all, err := openExport(l.w.cfg)
	if err != nil {
		return true, err
	}
	if begun && at.Files != all.digest {
		const text = "--backfill names other files than when it began, or --backfill-labels does: put them back, or start afresh with 'pipeline reset'"
		return true, errors.New(text)
	}
	at.Files = all.digest
	b := &backfiller{leader: l, rejects: feed.FileRejects{Limit: l.w.cfg.Kafka.MaxRejectShare}}
	err = b.learnFiles(ctx, all)
	if errors.Is(err, errOver) {
		return true, nil
	}
	if err != nil {
		return true, err
	}
	// After a restart, the rows so far may be only the last few of many.
	if err := b.rejects.TooManySoFar(); err != nil && !begun {
		return true, b.stop(err)
	}
	at.Done = true
	if l.empty() {
		return true, fmt.Errorf("--backfill: the files have no usable row with the label %q", l.w.cfg.Data.Labels[0])
	}
	l.w.log.Info("the backfill is done", "rows", l.rows())
	l.publisher.Changed(time.Now())
	return false, l.save(ctx, publish.StoreOnly)
}

// export is the files of a backfill.
type export struct {
	rows   files.File
	labels *files.File // nil without --backfill-labels
	digest string
}

func openExport(cfg *config.Config) (export, error) {
	rows, err := files.Open(cfg.Backfill...)
	if err != nil {
		return export{}, fmt.Errorf("--backfill: %w", err)
	}
	if cfg.BackfillLabels == nil {
		return export{rows: rows, digest: rows.Digest()}, nil
	}
	labels, err := files.Open(cfg.BackfillLabels...)
	if err != nil {
		return export{}, fmt.Errorf("--backfill-labels: %w", err)
	}
	return export{rows, &labels, rows.Digest() + labels.Digest()}, nil
}

// backfiller is a leader on its way through them.
type backfiller struct {
	*leader
	rejects feed.FileRejects
}

// stop adds the ways on to the reason. Nothing is saved, so that a restart meets the same rows.
func (b *backfiller) stop(reason error) error {
	mend := "Mend the files or the config and run again"
	if b.publisher.Base().Progress.Backfill.Files != "" {
		mend = "Mend the files or the config, drop what was learned from them with 'pipeline reset', and run again"
	}
	return fmt.Errorf("--backfill: %w. %s; or, to go on without such rows, raise kafka.max_reject_share (1 allows all)", reason, mend)
}

// learnFiles takes events that have a time from all the files together, and counts its position
// in that order. Other rows it takes file by file.
func (b *backfiller) learnFiles(ctx context.Context, all export) error {
	if b.chain.Timed() {
		err := b.learnFile(ctx, all.rows, all.labels)
		if err == nil {
			b.chain.Cover()
		}
		return err
	}
	for at := &b.progress.Backfill; at.File < len(all.rows.Parts); at.File++ {
		if err := b.learnFile(ctx, all.rows.Parts[at.File], nil); err != nil {
			return err
		}
		at.Row = 0
	}
	return nil
}

func (b *backfiller) learnFile(ctx context.Context, file files.File, labels *files.File) error {
	at := &b.progress.Backfill
	b.w.log.Info("backfilling", "file", file.Name, "from_row", at.Row)
	offer := func() error {
		if b.empty() || b.rejects.Doubtful() { // the next rows will tell
			return nil
		}
		return b.save(ctx, publish.Final)
	}
	between := func() error {
		if err := b.chain.Flush(); err != nil {
			return err
		}
		if err := b.rejects.TooMany(); err != nil {
			return b.stop(err)
		}
		b.observe(nil)
		b.publisher.Changed(time.Now())
		over, err := b.attend(ctx, false, false, offer)
		if over && err == nil {
			return errOver
		}
		return err
	}
	pass := feed.File{
		Config: b.w.cfg, Log: b.w.log, Rows: file, Labels: labels, Continued: true,
		Taken: &at.Row, LabelsTaken: &at.Labels, Rejects: &b.rejects, Between: between,
	}
	return pass.Into(ctx, b.chain)
}
