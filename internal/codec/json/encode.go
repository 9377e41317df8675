package json

import (
	"encoding/json"
	"math"
	"strconv"

	"github.com/etastream/etastream/internal/table"
)

// Encode writes JSON Lines. A time becomes an RFC 3339 string, an infinity
// ±1e999, and a cell of kind Other an empty object.
func Encode(b *table.Batch) ([]byte, error) {
	keys := make([][]byte, len(b.Columns))
	for i := range keys {
		key, err := json.Marshal(b.Columns[i].Name)
		if err != nil {
			return nil, err
		}
		keys[i] = append(key, ':')
	}
	var out []byte
	for row := range b.Rows {
		out = append(out, '{')
		for i, key := range keys {
			if i > 0 {
				out = append(out, ',')
			}
			var err error
			if out, err = appendCell(append(out, key...), b.Columns[i].At(row)); err != nil {
				return nil, err
			}
		}
		out = append(out, "}\n"...)
	}
	return out, nil
}

func appendCell(out []byte, cell table.Cell) ([]byte, error) {
	switch cell.Kind {
	case table.Missing, table.Number:
		if cell.IsBig() {
			return append(out, cell.Str...), nil
		}
		return appendNumber(out, cell.Float()), nil
	case table.Bool:
		return strconv.AppendBool(out, cell.Num != 0), nil
	case table.Time, table.String:
		text, err := json.Marshal(cell.Text())
		return append(out, text...), err
	case table.Tags:
		text, err := json.Marshal(cell.Tags())
		return append(out, text...), err
	case table.Vector:
		out = append(out, '[')
		for i, v := range cell.Vec {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendNumber(out, v)
		}
		return append(out, ']'), nil
	default:
		return append(out, "{}"...), nil
	}
}

func appendNumber(out []byte, v float64) []byte {
	switch {
	case math.IsNaN(v):
		return append(out, "null"...)
	case math.IsInf(v, 1):
		return append(out, "1e999"...)
	case math.IsInf(v, -1):
		return append(out, "-1e999"...)
	case math.Abs(v) > table.MaxExactInt: // plain digits would claim to be exact
		return strconv.AppendFloat(out, v, 'e', -1, 64)
	default:
		return append(out, table.FormatNumber(v)...)
	}
}
