package report

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/etastream/etastream/schemas"
)

// Troubles returns the list that goes with a model: its job's if it is the live one, and otherwise that of its making.
func Troubles(u *schemas.Update, job *Job) []schemas.Trouble {
	all := []schemas.Trouble{Useless(u.NoBetterThanConstant)}
	if job == nil {
		return schemas.Troubles(append(all, u.Troubles...)...)
	}
	stored := u.Troubles
	if job.Troubles != nil {
		stored = job.Troubles
	}
	// An operator may have begun or ended a hold since.
	stored = slices.DeleteFunc(slices.Clone(stored), func(t schemas.Trouble) bool { return holds[t.Kind] != "" })
	return schemas.Troubles(slices.Concat(all, stored, []schemas.Trouble{Held(job.Held)})...)
}

// Trouble puts one on a line, led by how grave it is.
func Trouble(t schemas.Trouble) string {
	if t.Grave {
		return "Unhealthy: " + Plain(t.Text)
	}
	return "Warning: " + Plain(t.Text)
}

// Useless returns the trouble of a model that is no better than a constant, or none.
func Useless(is bool) schemas.Trouble {
	if !is {
		return schemas.Trouble{}
	}
	const text = "the model is no better than a constant on recent rows: check that the label is the right one, and that the columns can predict it"
	return schemas.Trouble{Kind: schemas.Useless, Text: text}
}

var holds = map[schemas.TroubleKind]string{
	schemas.HeldByGate:     "the gate is holding newer models back: they do worse on the newest rows",
	schemas.HeldByRollback: "a rollback is holding newer models back until 'pipeline resume'",
	schemas.HeldByRetrain: "a new model is being trained under a changed config, and the old one stays live until it does as well, " +
		"or until 'pipeline resume'",
}

// Held returns the trouble of a hold, or none for "".
func Held(by string) schemas.Trouble {
	kind := schemas.TroubleKind("held_by_" + by)
	return schemas.Trouble{Kind: kind, Text: holds[kind]}
}

// What can happen to a column.
const (
	Came    = "new"
	Went    = "missing"
	Retyped = "type"
	Unknown = "unknown" // an expression reads it, and no row has had it
)

var columnTroubles = map[string]schemas.Trouble{
	Came: {Kind: schemas.ColumnNew, Text: "%s has come, and is not learned yet: set data.new_columns to adopt, or list it in data.ignore"},
	Went: {
		Kind: schemas.ColumnMissing,
		Text: "%s has gone missing: if it was renamed, the producer must send the old name, or the job must adopt the new one",
	},
	Retyped: {Kind: schemas.ColumnRetyped, Text: "%s has changed its type, so its rows are rejected: the log has their causes"},
	Unknown: {Kind: schemas.ColumnUnknown, Text: "%s is read by an expression, and no row has had it: check its name"},
}

// Columns returns the troubles of some changes, which are by column.
func Columns(changes map[string]string) (all []schemas.Trouble) {
	const named = 8
	for change, t := range columnTroubles {
		var names []string
		for _, name := range slices.Sorted(maps.Keys(changes)) {
			if changes[name] == change {
				names = append(names, fmt.Sprintf("%.64q", name))
			}
		}
		switch {
		case names == nil:
			continue
		case len(names) == 1:
			t.Text = fmt.Sprintf(t.Text, "the column "+names[0])
		case len(names) <= named:
			t.Text = fmt.Sprintf(t.Text, "each of the columns "+strings.Join(names, ", "))
		default:
			t.Text = fmt.Sprintf(t.Text, fmt.Sprintf("each of %d columns, such as %s,", len(names), strings.Join(names[:named], ", ")))
		}
		all = append(all, t)
	}
	return schemas.Troubles(all...)
}

// Journal logs each trouble when it begins, becomes grave and ends.
type Journal struct {
	Log  *slog.Logger
	last []schemas.Trouble
}

// Note takes the present list.
func (j *Journal) Note(now []schemas.Trouble) {
	for _, t := range now {
		same := func(old schemas.Trouble) bool { return old.Kind == t.Kind && (old.Grave || !t.Grave) }
		switch {
		case slices.ContainsFunc(j.last, same):
		case t.Kind == schemas.Behind || t.Kind == schemas.Idle: // which most jobs have now and then
			j.Log.Info(t.Text, "trouble", t.Kind)
		default:
			j.Log.Warn(t.Text, "trouble", t.Kind)
		}
	}
	for _, old := range j.last {
		if !slices.ContainsFunc(now, func(t schemas.Trouble) bool { return t.Kind == old.Kind }) {
			j.Log.Info("a trouble has ended", "trouble", old.Kind)
		}
	}
	j.last = now
}
