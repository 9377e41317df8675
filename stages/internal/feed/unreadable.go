package feed

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/schemas"
)

// A trouble begins only on some messages and some rows, so that neither one bad export nor
// a few stray records raise it. It ends at a lower share than it begins, so as not to flap.
const (
	evidenceMessages = 3
	evidenceRows     = 20
	nearlyAll        = 0.9
	mostlySound      = 0.5
)

// labelWatch follows the label topic alone, whose messages may be too few to move a meter
// that the events share.
type labelWatch struct {
	recent    []labelMessage // the newest last
	lastCause error
	troubled  bool
}

type labelMessage struct {
	rows     int     // at least 1
	rejected float64 // their share
}

func (w *labelWatch) add(m labelMessage) {
	if len(w.recent) == evidenceRows { // which are enough, at a row each
		w.recent = slices.Delete(w.recent, 0, 1)
	}
	w.recent = append(w.recent, m)
	if w.troubled {
		share, _ := w.share(1)
		w.troubled = share >= mostlySound
	} else {
		share, enough := w.share(evidenceMessages)
		w.troubled = enough && share >= nearlyAll
	}
}

// share returns the mean of the fewest new messages that are so many and have evidenceRows, or else of all.
func (w *labelWatch) share(atLeast int) (share float64, enough bool) {
	messages, rows, sum := 0, 0, 0.0
	for _, m := range slices.Backward(w.recent) {
		messages++
		rows += m.rows
		sum += m.rejected
		if messages >= atLeast && rows >= evidenceRows {
			return sum / float64(messages), true
		}
	}
	return sum / float64(max(messages, 1)), false
}

// failing is troubled for an input that has ended, and so will bring no more evidence.
func (w *labelWatch) failing() bool {
	share, _ := w.share(evidenceMessages)
	return w.troubled || share >= nearlyAll
}

// trouble goes into models, so it leaves out the cause, which may quote a value.
func (w *labelWatch) trouble(cfg *config.Config) schemas.Trouble {
	return schemas.Trouble{Kind: schemas.LabelsRejected, Grave: true, Text: w.advice(cfg) + "; the log and the rejects topic have the causes"}
}

func (w *labelWatch) advice(cfg *config.Config) string {
	const text = "the recent messages of the label topic %s are nearly all rejected: check %s"
	return fmt.Sprintf(text, cfg.Labels.Input, labelKeys(cfg, w.lastCause.Error()))
}

// labelKeys returns the config keys to look at. It goes by the text, since a row's fault and
// a batch's missing column have no type in common, and both quote the column.
func labelKeys(cfg *config.Config, cause string) string {
	names := func(column string) bool { return strings.Contains(cause, "column "+strconv.Quote(column)) }
	switch {
	case names(cfg.Labels.ID):
		return fmt.Sprintf("labels.id and the column %q", cfg.Labels.ID)
	case names(cfg.LabelTime()):
		return fmt.Sprintf("labels.time and the column %q", cfg.LabelTime())
	case slices.ContainsFunc(cfg.Data.Labels, names):
		return "data.label and labels.value"
	}
	return "labels.format and labels.envelope"
}
