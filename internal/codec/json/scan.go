package json

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/etastream/etastream/internal/table"
)

const maxJSONDepth = 64

// errJSONEnd means that more bytes are needed.
var errJSONEnd = errors.New("the JSON is cut short")

// scanner reads JSON values. encoding/json would lose the order of keys and
// hide repeated ones, refuses the NaN and Infinity that Python writes, and is
// several times slower through a map.
type scanner struct {
	data []byte
	pos  int
}

// peek skips white space and returns the next byte.
func (s *scanner) peek() (byte, error) {
	for ; s.pos < len(s.data); s.pos++ {
		if c := s.data[s.pos]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c, nil
		}
	}
	return 0, errJSONEnd
}

func (s *scanner) expect(want byte, what string) error {
	c, err := s.peek()
	if err != nil {
		return err
	}
	if c != want {
		return s.unexpected(what)
	}
	s.pos++
	return nil
}

func (s *scanner) unexpected(what string) error {
	rest := s.data[s.pos:min(s.pos+20, len(s.data))]
	rest, _, _ = bytes.Cut(rest, []byte("\n"))
	return fmt.Errorf("invalid JSON: expected %s at %q", what, rest)
}

// sequence calls item for each member of the object or array that starts here.
func (s *scanner) sequence(closer byte, item func() error) error {
	s.pos++
	for first := true; ; first = false {
		c, err := s.peek()
		if err != nil {
			return err
		}
		if c == closer {
			s.pos++
			return nil
		}
		if !first {
			if err := s.expect(',', "a comma or a closing bracket"); err != nil {
				return err
			}
		}
		if err := item(); err != nil {
			return err
		}
	}
}

// key reads a key and its colon, and returns the key as spelled, in quotes.
func (s *scanner) key() ([]byte, error) {
	raw, err := s.quoted("a key in double quotes")
	if err != nil {
		return nil, err
	}
	return raw, s.expect(':', "a colon")
}

func (s *scanner) quoted(what string) ([]byte, error) {
	if err := s.expect('"', what); err != nil {
		return nil, err
	}
	start := s.pos - 1
	for i := s.pos; i < len(s.data); i++ {
		switch s.data[i] {
		case '\\':
			i++
		case '\n':
			return nil, errors.New("invalid JSON: a string is not closed on its line")
		case '"':
			s.pos = i + 1
			return s.data[start:s.pos], nil
		}
	}
	return nil, errJSONEnd
}

func unquote(raw []byte) (string, error) {
	if !utf8.Valid(raw) {
		return "", fmt.Errorf("%w: %s", table.ErrNotUTF8, table.Quote(string(raw[1:len(raw)-1])))
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1]), nil
	}
	var text string
	if err := json.Unmarshal(raw, &text); err != nil {
		return "", fmt.Errorf("invalid JSON: %w", err)
	}
	return text, nil
}

// value reads any value. Unless keep is set, it only finds the value's end.
func (s *scanner) value(keep bool, depth int) (table.Cell, error) {
	c, err := s.peek()
	switch {
	case err != nil:
		return table.Cell{}, err
	case depth > maxJSONDepth:
		return table.Cell{}, fmt.Errorf("the JSON is nested more than %d deep", maxJSONDepth)
	case c == '"':
		raw, err := s.quoted("a string")
		if err != nil || !keep {
			return table.Cell{Kind: table.String}, err
		}
		text, err := unquote(raw)
		return table.Cell{Kind: table.String, Str: text}, err
	case c == '[':
		return s.array(keep, depth)
	case c == '{':
		return table.Cell{Kind: table.Other, Str: "object"}, s.sequence('}', func() error {
			_, err := s.key()
			if err == nil {
				_, err = s.value(false, depth+1)
			}
			return err
		})
	default:
		return s.literal()
	}
}

func (s *scanner) array(keep bool, depth int) (table.Cell, error) {
	vec, numeric := []float64{}, keep
	err := s.sequence(']', func() error {
		cell, err := s.value(false, depth+1)
		if numeric = numeric && cell.Kind <= table.Number; numeric {
			vec = append(vec, cell.Float())
		}
		return err
	})
	if !numeric {
		return table.Cell{Kind: table.Other, Str: "array"}, err
	}
	return table.Cell{Kind: table.Vector, Vec: vec}, err
}

func (s *scanner) literal() (table.Cell, error) {
	end := s.pos
	for end < len(s.data) && s.data[end] > ' ' && s.data[end] != ',' && s.data[end] != '}' && s.data[end] != ']' {
		end++
	}
	if end == len(s.data) {
		return table.Cell{}, errJSONEnd
	}
	var cell table.Cell
	switch word := s.data[s.pos:end]; string(word) {
	case "null", "NaN":
	case "true", "false":
		cell = table.BoolCell(word[0] == 't')
	default:
		v, ok := table.ParsePlain(string(word))
		if !ok {
			return cell, s.unexpected("a value")
		}
		cell = table.NumberCell(v)
		if (v >= table.MaxExactInt || v <= -table.MaxExactInt) && table.IsBigInteger(string(word)) {
			cell.Str = string(word)
		}
	}
	s.pos = end
	return cell, nil
}
