// Package brokertest gives tests a broker.
package brokertest

import "testing"

type Broker struct{ Addr string }

func Addr(t testing.TB) string         { t.Fatal("not implemented yet"); return "" }
func Name(t testing.TB) string         { t.Fatal("not implemented yet"); return "" }
func Restartable(t testing.TB) *Broker { t.Fatal("not implemented yet"); return nil }
func (b *Broker) Restart()             {}
