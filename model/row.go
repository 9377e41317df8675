package model

import (
	"database/sql/driver"
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
)

// read stores a row as row i, up to its first fault.
func (m *Model) read(rows encode.Rows, i int, row map[string]any) *encode.Fault {
	layout := m.p.Basis.Layout
	for f := range layout.Fields {
		if fault := layout.Set(rows, i, f, cellOf(lookUp(row, layout.Fields[f].Name))); fault != nil {
			return fault
		}
	}
	return nil
}

// lookUp matches names as the job does: exactly, or else by the only key that is
// equal when case and padding are ignored.
func lookUp(row map[string]any, name string) any {
	if value, ok := row[name]; ok {
		return value
	}
	var found any
	matches := 0
	for key, value := range row {
		if strings.EqualFold(strings.TrimSpace(key), strings.TrimSpace(name)) {
			found, matches = value, matches+1
		}
	}
	if matches > 1 {
		return nil
	}
	return found
}

func cellOf(value any) table.Cell {
	switch v := value.(type) {
	case nil:
		return table.Cell{}
	case float64:
		return number(v, "")
	case []float64:
		if v != nil {
			return table.Cell{Kind: table.Vector, Vec: v}
		}
	case []byte:
		if utf8.Valid(v) {
			return table.Cell{Kind: table.String, Str: string(v)}
		}
		return table.Cell{Kind: table.Other, Str: "binary"}
	case time.Time:
		_, offset := v.Zone()
		return table.Cell{Kind: table.Time, Num: float64(v.Unix()) + float64(offset) + float64(v.Nanosecond()/1e3)/1e6}
	case time.Duration:
		return number(v.Seconds(), "")
	case json.Number:
		if n, ok := table.ParseNumber(string(v)); ok && strings.ContainsAny(string(v), ".eE") {
			return number(n, "")
		} else if ok {
			return number(n, string(v))
		}
	}
	return reflectedCell(reflect.ValueOf(value))
}

// number takes an integer's digits, which tell apart categories beyond 2^53.
func number(v float64, digits string) table.Cell {
	if math.IsNaN(v) {
		return table.Cell{}
	}
	return table.Cell{Kind: table.Number, Num: v, Str: digits}
}

func reflectedCell(v reflect.Value) table.Cell {
	kind := v.Kind()
	if (kind == reflect.Pointer || kind == reflect.Slice) && v.IsNil() {
		return table.Cell{}
	}
	switch {
	case v.CanFloat():
		return number(v.Float(), "")
	case v.CanInt():
		return number(float64(v.Int()), strconv.FormatInt(v.Int(), 10))
	case v.CanUint():
		return number(float64(v.Uint()), strconv.FormatUint(v.Uint(), 10))
	case kind == reflect.String:
		return table.Cell{Kind: table.String, Str: v.String()}
	case kind == reflect.Bool && v.Bool():
		return table.Cell{Kind: table.Bool, Num: 1}
	case kind == reflect.Bool:
		return table.Cell{Kind: table.Bool}
	}
	if valuer, ok := v.Interface().(driver.Valuer); ok {
		if value, err := valuer.Value(); err == nil && driver.IsValue(value) {
			return cellOf(value)
		}
	}
	switch kind {
	case reflect.Pointer:
		return cellOf(v.Elem().Interface())
	case reflect.Slice, reflect.Array:
		return vector(v)
	}
	return table.Cell{Kind: table.Other, Str: v.Type().String()}
}

func vector(v reflect.Value) table.Cell {
	vec := make([]float64, v.Len())
	for i := range vec {
		switch element := cellOf(v.Index(i).Interface()); element.Kind {
		case table.Number:
			vec[i] = element.Num
		case table.Missing:
			vec[i] = math.NaN()
		default:
			return table.Cell{Kind: table.Other, Str: v.Type().String()}
		}
	}
	return table.Cell{Kind: table.Vector, Vec: vec}
}
