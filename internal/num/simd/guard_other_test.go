//go:build !unix

package simd

import "testing"

// guardedBytes has no guard pages here. The checks on the gaps between rows remain.
func guardedBytes(_ *testing.T, n int) []byte { return make([]byte, n) }
