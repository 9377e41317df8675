package table

import (
	"errors"
	"io"
)

var errPending = errors.New("not implemented yet")

// DecodeArrow reads one message.
func DecodeArrow(data []byte, o Options) ([]*Batch, error) { return nil, errPending }

// DecodeJSON reads one message.
func DecodeJSON(data []byte, o Options) ([]*Batch, error) { return nil, errPending }

// Reader reads a file.
type Reader struct{}

// NewReader opens a file.
func NewReader(r io.Reader, name string, o Options) (*Reader, error) { return nil, errPending }

// Next returns the next batch.
func (r *Reader) Next() (*Batch, error) { return nil, errPending }

// Notes lists what was assumed.
func (r *Reader) Notes() []string { return nil }

// EncodeArrow writes one IPC stream.
func EncodeArrow(b *Batch) ([]byte, error) { return nil, errPending }

// EncodeJSON writes JSON Lines.
func EncodeJSON(b *Batch) ([]byte, error) { return nil, errPending }

// ParseNumber reads a number.
func ParseNumber(s string) (float64, bool) { return 0, false }

// ParseBool reads a boolean.
func ParseBool(s string) (value, ok bool) { return false, false }

// ParseTime reads a time.
func ParseTime(s string) (float64, bool) { return 0, false }

// IsMissing recognises a missing value.
func IsMissing(s string) bool { return false }
