// Package connect knows what Kafka Connect and Debezium mean, in whichever format they write.
package connect

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/etastream/etastream/internal/table"
)

// ErrNoEnvelope is wrapped by the errors for a message that lacks its envelope.
var ErrNoEnvelope = errors.New("the message is not in the envelope that kafka.envelope names")

// HasRow reports whether a Debezium change of some kind has a row to learn.
func HasRow(op string) (bool, error) {
	switch op {
	case "c", "r", "u":
		return true, nil
	case "d", "t", "m":
		return false, nil
	}
	return false, fmt.Errorf("%w: it has no op of c, r, u or d (after ExtractNewRecordState, set none or connect)", ErrNoEnvelope)
}

// The names of the decimal types.
const (
	Decimal         = "org.apache.kafka.connect.data.Decimal"
	VariableDecimal = "io.debezium.data.VariableScaleDecimal" // a struct of scale and value
)

type clock struct {
	tick time.Duration
	span bool // a time of day or a duration, which is read as seconds
	zone *time.Location
}

const day = 24 * time.Hour

// Debezium's own timestamps are of columns without a time zone.
var clocks = map[string]clock{
	"org.apache.kafka.connect.data.Date":      {tick: day},
	"org.apache.kafka.connect.data.Time":      {tick: time.Millisecond, span: true},
	"org.apache.kafka.connect.data.Timestamp": {tick: time.Millisecond, zone: time.UTC},
	"io.debezium.time.Date":                   {tick: day},
	"io.debezium.time.Time":                   {tick: time.Millisecond, span: true},
	"io.debezium.time.MicroTime":              {tick: time.Microsecond, span: true},
	"io.debezium.time.NanoTime":               {tick: time.Nanosecond, span: true},
	"io.debezium.time.MicroDuration":          {tick: time.Microsecond, span: true},
	"io.debezium.time.NanoDuration":           {tick: time.Nanosecond, span: true},
	"io.debezium.time.Timestamp":              {tick: time.Millisecond},
	"io.debezium.time.MicroTimestamp":         {tick: time.Microsecond},
	"io.debezium.time.NanoTimestamp":          {tick: time.Nanosecond},
}

// Convert reads a number as the time that its type's name makes it, if any.
func Convert(name string, cell table.Cell) table.Cell {
	if name == "" || cell.Kind != table.Number {
		return cell
	}
	c, ok := clocks[name]
	switch {
	case !ok:
		return cell
	case c.span:
		return table.NumberCell(cell.Num / float64(time.Second/c.tick))
	case c.tick == day:
		return table.Cell{Kind: table.Time, Num: cell.Num * day.Seconds()}
	}
	ticks, err := strconv.ParseInt(cell.Str, 10, 64)
	if err != nil {
		ticks = int64(cell.Num)
	}
	return table.TicksCell(ticks, c.tick, c.zone)
}
