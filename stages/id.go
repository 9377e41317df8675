package stages

import (
	"crypto/rand"
	"strings"
)

// newID names a lineage.
func newID() string { return strings.ToLower(rand.Text()[:16]) }
