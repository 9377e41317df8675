package config

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Error holds everything that is wrong with a config, in the order of the file.
type Error struct {
	Problems []Problem
}

// Error gives one line per problem.
func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Problem is one fault in a config.
type Problem struct {
	Source string // the file, variable or flag
	Line   int    // 0 where no line is at fault
	Key    string // "" where the file itself is at fault
	Cause  string
}

// String gives "source:line: key: cause", without the parts that are absent.
func (p Problem) String() string {
	s := p.Source
	if p.Line > 0 {
		s += fmt.Sprintf(":%d", p.Line)
	}
	if p.Key != "" {
		s += ": " + printable(p.Key)
	}
	return s + ": " + printable(p.Cause)
}

// printable escapes what would break a line or drive a terminal.
func printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// closest returns the candidate that word is most likely a misspelling or a
// shortening of, or "".
func closest(word string, candidates []string) string {
	best, limit := "", min(len(word)/3, 3)+1
	for _, c := range candidates {
		if max(len(word)-len(c), len(c)-len(word)) >= limit {
			continue
		}
		if d := editDistance(word, c); d < limit {
			best, limit = c, d
		}
	}
	if best != "" || len(word) < 3 {
		return best
	}
	for _, c := range candidates {
		if strings.HasPrefix(c, word) || strings.HasSuffix(c, word) {
			return c
		}
	}
	return ""
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := old[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}

func didYouMean(suggestion string) string {
	if suggestion == "" {
		return ""
	}
	return "; did you mean " + suggestion + "?"
}
