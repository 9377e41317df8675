// Package arrowsafe reads Arrow IPC data that may be damaged.
package arrowsafe

import (
	"errors"

	"github.com/apache/arrow/go/v15/arrow"
)

// Read calls visit for each record of a message.
func Read(data []byte, visit func(arrow.Record) error) (*arrow.Schema, error) {
	return nil, errors.New("not implemented yet")
}
