package join

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
)

const (
	maxOutcomes = 4
	maxSingles  = 8
	maxCrosses  = 6
	// A cross is worth its memory only if its values come back. These bound their number.
	maxPairs, maxHourly = 50_000, 100_000
)

// candidate is a column, or a cross of some, over the first events.
type candidate struct {
	columns []string
	hashes  []uint64 // by event; 0 where missing
	// variety is the number of equally common values that would repeat as often.
	variety           float64
	distinct, repeats int
	present           int
	strings, integers int
	words             int
}

func (c *candidate) tally() *candidate {
	seen, pairs := map[uint64]int{}, 0
	for _, hash := range c.hashes {
		if hash != 0 {
			pairs, c.present = pairs+seen[hash], c.present+1
			seen[hash]++
		}
	}
	c.distinct, c.repeats = len(seen), c.present-len(seen)
	c.variety = float64(c.present) * float64(c.present-1) / (2 * max(float64(pairs), 0.5))
	return c
}

func (c *candidate) cross(other *candidate) *candidate {
	both := &candidate{columns: slices.Concat(c.columns, other.columns), hashes: make([]uint64, len(c.hashes))}
	for i, hash := range c.hashes {
		if hash != 0 && other.hashes[i] != 0 {
			both.hashes[i] = hash*0x9e3779b97f4a7c15 + other.hashes[i]
		}
	}
	return both.tally()
}

// settles reports whether a key's value all but tells another's.
func (c *candidate) settles(other *candidate) bool {
	return c.repeats > 0 && 20*c.cross(other).repeats >= 19*c.repeats
}

var keyName = regexp.MustCompile(`(^|[_. -])(?i:id|uuid|code|zip|sku|mcc|key|user|customer|account|card|item|product|movie|store|shop|merchant|terminal|device|station)$|[a-z](Id|ID|Code)$`)

// survey chooses a history from the events so far. It also returns the classes that it follows.
func (j *Join) survey() (h *schemas.History, levels []string) {
	n := int(j.events.next)
	columns, times := make([]*candidate, len(j.columns.columns)), make([]float64, n)
	for i := range n {
		e := j.events.at(int64(i))
		_, rest := j.past.split(e)
		for times[i] = e.time(); len(rest) > 0; {
			column, cell := rest.next()
			if columns[column] == nil {
				columns[column] = &candidate{columns: []string{j.columns.columns[column].Name}, hashes: make([]uint64, n)}
			}
			columns[column].add(i, cell)
		}
	}
	h = &schemas.History{Time: *j.timeField(j.cfg.EventTime()), Keys: [][]string{{}}, HalfLives: j.cfg.History.HalfLives}
	keys, numbers := j.sort(slices.DeleteFunc(columns, func(c *candidate) bool { return c == nil }))
	slices.Sort(times)
	gap := (times[n*19/20] - times[n/20]) / (0.9 * float64(n))
	if h.Numbers = numbers[:min(len(numbers), schemas.MaxNumbers)]; h.HalfLives == nil {
		h.HalfLives = halfLives(gap)
	}
	if h.Keys = append(h.Keys, j.cfg.History.Keys...); j.cfg.History.Keys == nil {
		h.Keys = append(h.Keys, chooseKeys(keys, gap)...)
	}
	if len(h.Keys) == 1 {
		h.Numbers = nil
	}
	h.NumberLife = max(slices.Index(h.HalfLives, slices.Max(h.HalfLives)), 0)
	levels, outcomes := j.outcomes()
	h.Outcomes = len(outcomes)
	describe(h, outcomes)
	j.log.Info("the history begins", "keys", fmt.Sprint(h.Keys[1:]), "half_lives", fmt.Sprintf("%q", spellAll(h.HalfLives)), "events", n)
	return h, levels
}

func (c *candidate) add(i int, cell table.Cell) {
	hash, ok := encode.HashOf(cell)
	if !ok || cell.Kind == table.Time || cell.Kind == table.Bool {
		return
	}
	c.hashes[i] = hash + 1
	if v, fault := encode.Number("", cell); fault != nil || cell.Kind == table.String && v == math.Trunc(v) {
		if _, isTime := table.ParseTime(cell.Str, config.DMY); isTime {
			c.hashes[i] = 0
		}
		c.strings, c.words = c.strings+1, c.words+len(strings.Fields(cell.Str))
	} else if v == math.Trunc(v) {
		c.integers++
	}
}

// sort returns the columns that may be keys, the surest and most varied first, and the numbers.
func (j *Join) sort(columns []*candidate) (keys []*candidate, numbers []string) {
	d := j.cfg.Features()
	category, numeric := table.Among(append(slices.Concat(j.cfg.History.Keys...), d.Categorical...)), table.Among(d.Numeric)
	neither := table.Among(slices.Concat(d.Text, d.Times, d.Ignore, []string{d.Weight}))
	var doubtful []*candidate
	for _, c := range columns {
		const fewRepeats, fewValues = 4, 32
		name := c.tally().columns[0]
		whole := 10*c.integers > 9*c.present && !numeric(name)
		code := category(name) || 2*c.strings > c.present && !numeric(name) || whole && keyName.MatchString(name)
		switch repeats := c.repeats >= fewRepeats && c.distinct > 1; {
		case neither(name):
		case code && repeats && c.words < 6*c.present:
			keys = append(keys, c)
		case !code && c.distinct > 2:
			if numbers = append(numbers, name); whole && repeats && c.distinct > fewValues {
				doubtful = append(doubtful, c)
			}
		}
	}
	slices.SortStableFunc(keys, func(a, b *candidate) int { return cmp.Compare(b.variety, a.variety) })
	known := slices.Clone(keys[:min(len(keys), maxSingles)])
	for i, a := range known {
		for _, b := range known[:i] {
			known = append(known, a.cross(b))
		}
	}
	for _, c := range doubtful { // an integer may be an id, unless other keys tell it
		if !slices.ContainsFunc(known, func(key *candidate) bool { return key.repeats > 100 && key.settles(c) }) && len(keys) < maxSingles/2 {
			keys = append(keys, c)
		}
	}
	return keys, numbers
}

// chooseKeys adds to the single keys their pairs, and both crossed with the hour of the day.
func chooseKeys(candidates []*candidate, gap float64) (keys [][]string) {
	var singles, crosses []*candidate
	for _, c := range candidates {
		twin := func(other *candidate) bool { return other.settles(c) && c.settles(other) }
		if len(singles) < maxSingles && !slices.ContainsFunc(singles, twin) {
			singles, keys = append(singles, c), append(keys, c.columns)
		}
	}
	for i, b := range singles {
		for _, a := range singles[:i] {
			if pair := a.cross(b); pair.variety < maxPairs && !a.settles(b) {
				crosses = append(crosses, pair)
			}
		}
	}
	// An hour of the day comes back only in a stream that is slow enough to span days.
	for _, c := range slices.Concat(singles, crosses) {
		if hourly := 24 * c.variety; hourly < maxHourly && gap > 0.01 {
			crosses = append(crosses, &candidate{columns: append(slices.Clip(c.columns), schemas.Hour), variety: hourly})
		}
	}
	slices.SortStableFunc(crosses, func(a, b *candidate) int { return cmp.Compare(b.variety, a.variety) })
	for _, c := range crosses[:min(len(crosses), maxCrosses)] {
		keys = append(keys, c.columns)
	}
	return keys
}

var roundSpans = []float64{1, 5, 15, 60, 300, 900, 3600, 6 * 3600, day, 3 * day, 7 * day, 14 * day, 30 * day, 90 * day, year}

// halfLives spans from hundreds of events to hundreds of thousands, given the mean gap between two.
func halfLives(gap float64) (lives []float64) {
	next := 0
	for _, events := range []float64{512, 12_000, 200_000} {
		wanted := events * cmp.Or(gap, day/4096)
		for next < len(roundSpans)-3+len(lives) && wanted*wanted > roundSpans[next]*roundSpans[next+1] {
			next++
		}
		lives, next = append(lives, roundSpans[next]), next+1
	}
	return append(lives, 0)
}

// outcomes returns the classes that are followed, if the labels are such, and each outcome's name.
func (j *Join) outcomes() (levels, names []string) {
	d, counts, words := &j.cfg.Data, map[string]int{}, false
	note := func(label table.Cell) {
		_, fault := encode.Number("", label)
		counts[encode.ClassKey(label)]++
		words = words || fault != nil
	}
	for _, class := range d.Classes {
		note(table.Cell{Kind: table.String, Str: class})
	}
	j.labels.each(func(_ int64, e entry, _ state) { note(cells(e[headBytes:]).find(0)) })
	classes := d.Task == config.Classification || d.Classes != nil || words && len(counts) <= 256 && d.Task != config.Regression
	switch {
	case len(d.Labels) > 1:
		for _, label := range d.Labels[:min(len(d.Labels), maxOutcomes)] {
			names = append(names, "mean "+label)
		}
		return nil, names
	case !classes || !words && len(counts) <= 2:
		return nil, []string{"mean label"}
	}
	levels = slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	if levels = levels[:min(len(levels), maxOutcomes)]; len(levels) == 2 {
		levels = levels[1:]
	}
	for _, level := range levels {
		names = append(names, "share of "+level)
	}
	return levels, names
}

// describe lists the features. A cross sees few events, and gets only the long half-lives.
// A count that never decays is left out, since its range never settles.
func describe(h *schemas.History, outcomes []string) {
	lives := spellAll(h.HalfLives)
	for k, key := range h.Keys {
		add := func(statistic schemas.Statistic, life, of int, what string) {
			name := cmp.Or(strings.ReplaceAll(strings.Join(key, " × "), schemas.Hour, "hour"), "stream") + ": " + what
			h.Features = append(h.Features, schemas.Feature{Name: name, Key: k, Statistic: statistic, HalfLife: life, Of: of})
		}
		for life, span := range h.HalfLives {
			if len(key) > 1 && life < h.NumberLife || k == 0 && span == 0 {
				continue
			}
			for of, outcome := range outcomes {
				add(schemas.MeanLabel, life, of, outcome+", "+lives[life])
			}
			if k > 0 && span > 0 {
				add(schemas.Count, life, 0, "count, "+lives[life])
			}
		}
		if len(key) == 1 {
			add(schemas.Since, 0, 0, "time since the last event")
		}
		for of := 0; len(key) == 1 && of < len(h.Numbers); of++ {
			if h.Numbers[of] != key[0] {
				add(schemas.Relative, 0, of, h.Numbers[of]+" against its mean")
			}
		}
	}
}

func spellAll(spans []float64) (words []string) {
	for _, span := range spans {
		words = append(words, table.SpellSpan(span))
	}
	return words
}
