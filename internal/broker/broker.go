// Package broker runs an embedded Kafka broker.
package broker

import "errors"

type Config struct{ Listen, Dir string }
type Broker struct{}

func Start(cfg Config) (*Broker, error) { return nil, errors.New("broker: not implemented yet") }
func (b *Broker) Addr() string          { return "" }
func (b *Broker) Close()                {}
