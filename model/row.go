package model

import (
	"database/sql/driver"
	"encoding/json"
	"log/slog"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
)

// read stores a row as row i, up to its first fault.
func (m *Model) read(w *workspace, rows encode.Rows, i int, row map[string]any) *encode.Fault {
	layout, mentioned := m.p.Basis.Layout, false
	for f := range layout.Fields {
		field := &layout.Fields[f]
		if field.Feature > 0 {
			continue
		}
		value, found := lookUp(row, field.Name)
		cell := cellOf(value)
		if fault := layout.Set(rows, i, f, cell); fault != nil {
			return fault
		}
		if mentioned = mentioned || found; field.Offsets != "" && !warnedOfOffsets.Load() {
			if warning := encode.StrangeOffset(field, cell); warning != "" && !warnedOfOffsets.Swap(true) {
				slog.Warn("etastream: " + warning)
			}
		}
	}
	if plan := m.p.Basis.Plan; plan != nil {
		plan.Read(&w.event, func(column int) table.Cell {
			value, found := lookUp(row, plan.Columns[column])
			mentioned = mentioned || found
			return cellOf(value)
		})
		w.features = slices.Grow(w.features[:0], len(plan.Features))[:len(plan.Features)]
		m.p.History.Features(w.features, &w.event)
		layout.Derive(rows.Row(i), w.features)
	}
	if !mentioned && len(row) > 0 && len(layout.Fields) > 0 {
		return layout.Stranger()
	}
	return nil
}

var warnedOfOffsets atomic.Bool

// lookUp matches names as the job does: exactly, or else by the only key that is equal
// when case and padding are ignored, or else as a path through nested maps.
func lookUp(row map[string]any, name string) (value any, found bool) {
	if value, found = row[name]; found {
		return value, true
	}
	matches := 0
	for key, own := range row {
		if strings.EqualFold(strings.TrimSpace(key), strings.TrimSpace(name)) {
			value, matches = own, matches+1
		}
	}
	if matches == 1 {
		return value, true
	}
	for dot := strings.LastIndexByte(name, '.'); dot >= 0; dot = strings.LastIndexByte(name[:dot], '.') {
		if inner := object(row[name[:dot]]); inner != nil {
			if value, found = lookUp(inner, name[dot+1:]); found {
				return value, true
			}
		}
	}
	return nil, false
}

// object returns any map with string keys as one type, or nil.
func object(value any) map[string]any {
	if plain, ok := value.(map[string]any); ok || value == nil {
		return plain
	}
	v := reflect.Indirect(reflect.ValueOf(value))
	if v.Kind() != reflect.Map || v.Type().Key().Kind() != reflect.String {
		return nil
	}
	plain := make(map[string]any, v.Len())
	for key, own := range v.Seq2() {
		plain[key.String()] = own.Interface()
	}
	return plain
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
		return table.BytesCell(v)
	case time.Time:
		return table.TimeCell(v)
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
	case v.CanInt() && v.Int() > -table.MaxExactInt && v.Int() < table.MaxExactInt:
		return number(float64(v.Int()), "")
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
		return list(v)
	}
	return table.Cell{Kind: table.Other, Str: v.Type().String()}
}

func list(v reflect.Value) table.Cell {
	var elements table.List
	for i := range v.Len() {
		elements.Add(cellOf(v.Index(i).Interface()))
	}
	if cell := elements.Cell(true); cell.Kind != table.Other {
		return cell
	}
	return table.Cell{Kind: table.Other, Str: v.Type().String()}
}
