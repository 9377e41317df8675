package intake

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/etastream/etastream/internal/feature/encode"
)

// Guard keeps wild labels from a regression, as when a producer has the wrong unit
// for a while. It holds such rows back. If they keep coming the label has changed
// for good, and they are learned after all.
//
// Labels that equal the centre say nothing of the scale, so that one which is mostly
// zero is judged by its other values.
type Guard struct {
	centre, reach []float64   // of each label: its median at first, and how far from that it usually gets
	held          encode.Rows // since the last calm
	calm          int         // rows since the last wild block
	strays        int         // absurd labels since the last usual one
}

const (
	guardBlock = 256
	// A block is wild if a few of its labels are far, in units of the reach. A heavy
	// tail gives such labels one at a time, and only an absurd one is left out alone.
	farReaches, absurdReaches, fewFar = 8, 1000, 4
	// Lasting is the number of wild rows that make a change of scale.
	Lasting = 2048
	// A label that is mostly zero never fills a block with wild values. Its scale has
	// changed after so many in a row, which no accident that is rarer than its values gives.
	lastingStrays = 8
	reachFade     = 0.999 // a block
	// A short warm-up is cut into smaller blocks, so that one label is in a minority of them.
	leastBlocks, leastBlock = 4, 16
)

// grade is how a label, or the worst of a row's, stands to those before it.
type grade int

const (
	central grade = iota
	usual
	far
	absurd
	sentinel
	grades
)

// Finding is what a guard did with some rows.
type Finding struct {
	Usable  encode.Rows // the rows to learn now, in order
	Aside   []int       // the indices of the others
	Label   string      // one that was wild, and its value
	Value   float64
	Began   bool        // with these rows
	Changed encode.Rows // rows that were held, and are to be learned first
}

// Screen has the guard judge rows that were accepted. Those that it sets aside count as
// rejected, until they are learned after all.
func (in *Intake) Screen(rows encode.Rows) Finding {
	f := in.Guard.screen(&in.Target, rows)
	// What a checkpoint holds back may never have been counted.
	released := min(int64(f.Changed.Len()), in.Rejected[encode.WildLabel]+int64(len(f.Aside)))
	if net := int64(len(f.Aside)) - released; net != 0 {
		in.Rows -= net
		in.Rejected[encode.WildLabel] += net
	}
	return f
}

// Measure starts the guard on rows of which most are sound.
func (g *Guard) Measure(t *Target, rows encode.Rows) {
	*g = Guard{}
	for k := 0; t.Classes == nil && k < t.Labels && rows.Len() > 0; k++ {
		values := rows.Slot(t.first + k)
		centre := median(slices.Clone(values))
		plain := slices.DeleteFunc(slices.Clone(values), encode.LooksLikeSentinel)
		g.centre = append(g.centre, centre)
		g.reach = append(g.reach, cmp.Or(usualReach(plain, centre), usualReach(values, centre)))
	}
}

// usualReach returns how far the values of a block usually get from the centre, if they leave it.
func usualReach(values []float64, centre float64) float64 {
	var reaches []float64
	for block := range slices.Chunk(values, min(max(len(values)/leastBlocks, leastBlock), guardBlock)) {
		if reach := max(slices.Max(block)-centre, centre-slices.Min(block)); reach > 0 {
			reaches = append(reaches, reach)
		}
	}
	if reaches == nil {
		return 0
	}
	return median(reaches)
}

// median returns the lower of two middle values.
func median(values []float64) float64 {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

func (g *Guard) screen(t *Target, rows encode.Rows) (f Finding) {
	for lo := 0; g.reach != nil && lo < rows.Len(); lo += guardBlock {
		g.sift(t, rows.Slice(lo, min(lo+guardBlock, rows.Len())), lo, &f)
	}
	f.Usable = without(rows, f.Aside)
	if g.held.Len() >= Lasting {
		f.Changed = g.held
		g.Measure(t, f.Changed)
	}
	return f
}

// without returns the rows but those at some rising indices.
func without(rows encode.Rows, indices []int) encode.Rows {
	if indices == nil {
		return rows
	}
	rest, from := rows.Empty(rows.Len()-len(indices)), 0
	for _, i := range indices {
		rest.Append(rows.Slice(from, i))
		from = i + 1
	}
	rest.Append(rows.Slice(from, rows.Len()))
	return rest
}

func (g *Guard) grade(label int, y float64) grade {
	distance, reach := math.Abs(y-g.centre[label]), g.reach[label]
	switch {
	case distance == 0:
		return central
	case distance <= farReaches*reach:
		return usual
	case encode.LooksLikeSentinel(y):
		return sentinel
	case reach == 0:
		return usual
	case distance <= absurdReaches*reach:
		return far
	}
	return absurd
}

// gradeAll returns each row's grade and the number that have each. It notes a wild label in the finding.
func (g *Guard) gradeAll(t *Target, block encode.Rows, f *Finding) (rows [guardBlock]grade, counts [grades]int) {
	for i := range block.Len() {
		for k, y := range block.Row(i)[t.first:][:t.Labels] {
			own := g.grade(k, y)
			rows[i] = max(rows[i], own)
			if own > far || own == far && f.Label == "" {
				f.Label, f.Value = t.spec.Data.Labels[k], y
			}
		}
		counts[rows[i]]++
	}
	return rows, counts
}

// sift sets aside what is wild in a block, whose rows have the indices from first on.
func (g *Guard) sift(t *Target, block encode.Rows, first int, f *Finding) {
	if reached := g.farthest(t, block); g.allUsual(reached) { // as in most blocks, whose rows then need no grades
		if slices.Max(reached) > 0 {
			g.strays = 0
		}
		g.follow(reached, block.Len())
		return
	}
	graded, counts := g.gradeAll(t, block, f)
	if g.isWild(counts) {
		f.Began = f.Began || g.held.Len() == 0
		g.calm = 0
		for i := range block.Len() {
			f.Aside = append(f.Aside, first+i)
			if graded[i] != sentinel {
				g.held.Append(block.Slice(i, i+1))
			}
		}
		return
	}
	worst := g.tolerance(counts)
	var aside []int
	for i := range block.Len() {
		if graded[i] > worst {
			aside = append(aside, i)
			f.Aside = append(f.Aside, first+i)
			f.Began = true
		}
	}
	reached := g.farthest(t, without(block, aside))
	for k := 0; worst == absurd && k < len(g.reach); k++ {
		g.reach[k] = max(g.reach[k], reached[k])
	}
	g.follow(reached, block.Len())
}

// farthest returns how far each label gets from its centre.
func (g *Guard) farthest(t *Target, rows encode.Rows) []float64 {
	reached := make([]float64, len(g.centre))
	for k, centre := range g.centre {
		var most float64
		for i := t.first + k; i < len(rows.Values); i += rows.Width {
			if distance := math.Abs(rows.Values[i] - centre); distance > most {
				most = distance
			}
		}
		reached[k] = most
	}
	return reached
}

// allUsual reports whether labels that get so far are all central or usual.
func (g *Guard) allUsual(reached []float64) bool {
	for k, distance := range reached {
		if distance > farReaches*g.reach[k] {
			return false
		}
	}
	return true
}

// isWild reports whether a block is to be held as a whole. Absurd labels among usual ones are not worth that.
func (g *Guard) isWild(counts [grades]int) bool {
	beyond := counts[far] + counts[absurd]
	goesOn := g.held.Len() > 0 && g.calm == 0
	return counts[far] >= fewFar || beyond >= fewFar && beyond > counts[usual] || beyond > 0 && goesOn
}

// tolerance counts a block's strays, and returns the worst grade that is learned from it.
func (g *Guard) tolerance(counts [grades]int) grade {
	g.strays += counts[absurd]
	if counts[usual] > 0 {
		g.strays = 0
	}
	switch {
	case counts[absurd] == 0:
		return far
	case g.strays >= lastingStrays:
		g.strays = 0
		return absurd
	}
	return usual // a far label beside an absurd one is likely the same mistake
}

// follow moves the reach after a block of so many rows, whose labels got so far.
func (g *Guard) follow(reached []float64, rows int) {
	for k, reach := range g.reach {
		if reached[k] > 0 {
			g.reach[k] = max(reachFade*reach, min(reached[k], cmp.Or(2*reach, reached[k])))
		}
	}
	g.calm += rows
	if g.calm >= Lasting && g.held.Len() > 0 {
		g.held = encode.Rows{}
		floats.Scale(2, g.reach) // what keeps coming back is usual in the end
	}
}

func (g Guard) clone() Guard {
	g.reach, g.held = slices.Clone(g.reach), g.held.Slice(0, g.held.Len())
	return g
}
