package encode

import (
	"fmt"
	"math"
	"strings"

	"github.com/etastream/etastream/internal/table"
)

// Number reads a cell of the named column as a number, or NaN if it is missing.
func Number(name string, c table.Cell) (float64, *Fault) {
	v, ok := c.Num, c.Kind == table.Number || c.Kind == table.Bool
	if IsMissing(c) {
		return math.NaN(), nil
	}
	if c.Kind == table.String {
		if v, ok = table.ParseNumber(c.Str); !ok {
			var yes bool
			if yes, ok = table.ParseBool(c.Str); yes {
				v = 1
			}
		}
	}
	if !ok {
		return math.NaN(), wrongType(name, c, "a number")
	}
	return v, CheckRange(name, v)
}

// Category reads a cell as a category's hash, or NaN if it is missing.
func Category(name string, c table.Cell) (float64, *Fault) {
	if c.Kind == table.Vector || c.Kind == table.Other {
		return math.NaN(), wrongType(name, c, "a category")
	}
	text := Canonical(c)
	if text == "" {
		return math.NaN(), nil
	}
	return float64(Hash(text)), CheckRange(name, c.Num)
}

// IsMissing reports whether a cell is null, NaN or a string such as "NA".
func IsMissing(c table.Cell) bool {
	return c.Kind == table.Missing || c.Kind == table.String && table.IsMissing(strings.TrimSpace(c.Str))
}

// CheckRange refuses values that are infinite or beyond float32.
func CheckRange(name string, values ...float64) *Fault {
	for _, v := range values {
		if math.Abs(v) > math.MaxFloat32 {
			return &Fault{OutOfRange, name, fmt.Sprintf("%g is beyond the range of float32", v)}
		}
	}
	return nil
}

func seconds(name string, c table.Cell) (float64, *Fault) {
	if IsMissing(c) {
		return math.NaN(), nil
	}
	v, ok := c.Num, c.Kind == table.Time
	if c.Kind == table.String {
		v, ok = table.ParseTime(c.Str)
	}
	if !ok && table.IsAmbiguousDate(c.Str) {
		return math.NaN(), &Fault{WrongType, name, fmt.Sprintf("%q could have the day or the month first: set data.date_order", c.Str)}
	} else if !ok {
		return math.NaN(), wrongType(name, c, "a date or time")
	}
	return v, nil
}

func setVector(dst []float64, name string, c table.Cell) *Fault {
	switch {
	case IsMissing(c):
		for i := range dst {
			dst[i] = math.NaN()
		}
		return nil
	case c.Kind != table.Vector:
		return wrongType(name, c, "a vector")
	case len(c.Vec) != len(dst):
		return &Fault{WrongLength, name, fmt.Sprintf("the vector has %d elements, not %d", len(c.Vec), len(dst))}
	}
	copy(dst, c.Vec)
	return CheckRange(name, dst...)
}

func wrongType(name string, c table.Cell, want string) *Fault {
	return &Fault{WrongType, name, fmt.Sprintf("the %s %.40q is not %s", c.Kind, c.Text(), want)}
}
