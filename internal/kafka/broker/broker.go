// Package broker runs a Kafka-compatible broker inside the process, for demos,
// development and tests. It has one node and no access control, so it listens on
// loopback only.
package broker

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

// maxMessageBytes lets large Arrow batches in without any topic setting.
const maxMessageBytes = 64 << 20

// Config says where a broker listens and keeps its data.
type Config struct {
	Listen string // a loopback HOST:PORT; "" picks a free port
	Dir    string // data survives a restart here; "" keeps it in memory
}

// Broker is a running broker.
type Broker struct {
	addr  string
	close func()
}

// Start returns a broker that is ready for clients.
func Start(cfg Config) (*Broker, error) {
	listener, err := listen(cmp.Or(cfg.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("start the embedded broker: %w", err)
	}
	opts := []kfake.Opt{
		kfake.NumBrokers(1),
		kfake.DefaultNumPartitions(1),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return guardedListener{listener}, nil }),
		kfake.GroupMinSessionTimeout(time.Second),
		kfake.BrokerConfigs(map[string]string{
			"log.cleaner.backoff.ms": "31536000000", // see clean
			"message.max.bytes":      strconv.Itoa(maxMessageBytes),
		}),
	}
	if cfg.Dir != "" {
		opts = append(opts, kfake.DataDir(cfg.Dir))
	}
	cluster, err := kfake.NewCluster(opts...)
	if err != nil {
		listener.Close()
		return nil, fmt.Errorf("start the embedded broker: %w", err)
	}
	stop := clean(cluster, cfg.Dir != "")
	return &Broker{addr: listener.Addr().String(), close: sync.OnceFunc(func() { stop(); cluster.Close() })}, nil
}

func listen(addr string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, fmt.Errorf("%q is not HOST:PORT, such as 127.0.0.1:9092", addr)
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address, and this broker has no access control: use 127.0.0.1:%s", addr, port)
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

// Addr returns the HOST:PORT that clients connect to.
func (b *Broker) Addr() string { return b.addr }

// Close saves the data, if there is a directory, and frees the address. It may be called twice.
func (b *Broker) Close() { b.close() }
