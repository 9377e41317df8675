package arrow

import (
	"fmt"
	"sync"
	"time"
	_ "time/tzdata" // a minimal container has no zone files

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/etastream/etastream/internal/table"
)

// times returns nil for an array that is not temporal.
func (c *converter) times(arr arrow.Array) cellFunc {
	switch a := arr.(type) {
	case *array.Timestamp:
		t := a.DataType().(*arrow.TimestampType)
		zone, err := zoneOf(t)
		if err != nil {
			return func(int) table.Cell { return c.fail(err) }
		}
		return instants(a.TimestampValues(), t.Unit, zone)
	case *array.Date64:
		return instants(a.Date64Values(), arrow.Millisecond, time.UTC)
	case *array.Date32:
		return func(i int) table.Cell { return table.Cell{Kind: table.Time, Num: float64(a.Value(i)) * 86400} }
	case *array.Time32:
		return spans(a.Time32Values(), a.DataType())
	case *array.Time64:
		return spans(a.Time64Values(), a.DataType())
	case *array.Duration:
		return spans(a.DurationValues(), a.DataType())
	}
	return nil
}

func instants[T ~int64](v []T, unit arrow.TimeUnit, zone *time.Location) cellFunc {
	tick := int64(unit.Multiplier())
	perSecond := int64(time.Second) / tick
	return func(i int) table.Cell {
		t := time.Unix(int64(v[i])/perSecond, int64(v[i])%perSecond*tick)
		return table.Cell{Kind: table.Time, Num: table.WallClock(t.In(zone))}
	}
}

func spans[T ~int32 | ~int64](v []T, t arrow.DataType) cellFunc {
	perSecond := float64(time.Second / t.(arrow.TemporalWithUnit).TimeUnit().Multiplier())
	return func(i int) table.Cell { return table.NumberCell(float64(v[i]) / perSecond) }
}

// zones saves parsing a zone's rules for every message.
var zones = struct {
	sync.Mutex
	byName map[string]*time.Location
}{byName: map[string]*time.Location{}}

func zoneOf(t *arrow.TimestampType) (*time.Location, error) {
	zones.Lock()
	defer zones.Unlock()
	if zone, ok := zones.byName[t.TimeZone]; ok {
		return zone, nil
	}
	zone, err := t.GetZone()
	if err != nil || zone == time.Local { // "Local" would differ from host to host
		return nil, fmt.Errorf("unknown time zone %s: use a name such as Europe/Paris or an offset such as +01:00", table.Quote(t.TimeZone))
	}
	if len(zones.byName) > 1000 {
		clear(zones.byName)
	}
	zones.byName[t.TimeZone] = zone
	return zone, nil
}
