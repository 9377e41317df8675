package brokertest

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/etastream/etastream/internal/testkit/testenv"
)

// startTimeout allows for Maven fetching the jars on a busy machine.
const startTimeout = 5 * time.Minute

// FreeAddr returns a loopback address that nothing listens on. Its port is below
// the range that systems give to outgoing connections, so that none of those takes
// it while a broker is down.
func FreeAddr(t testing.TB) string {
	t.Helper()
	var err error
	for range 100 {
		var l net.Listener
		if l, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(10000+rand.N(22000))); err == nil {
			l.Close()
			return l.Addr().String()
		}
	}
	t.Fatalf("no free port: %v", err)
	return ""
}

// Apache starts Apache Kafka through scripts/kafka. If properties is not nil, it
// is given the client and controller addresses and returns extra KEY=VALUE settings.
func Apache(t testing.TB, properties func(client, controller string) []string) *Broker {
	t.Helper()
	client, controller, dir := FreeAddr(t), FreeAddr(t), t.TempDir()
	_, port, _ := net.SplitHostPort(client)
	_, controllerPort, _ := net.SplitHostPort(controller)
	args := []string{"--port", port, "--controller-port", controllerPort, "--dir", dir}
	if properties != nil {
		for _, p := range properties(client, controller) {
			args = append(args, "--set", p)
		}
	}
	b := launch(t, client, func() func() { return runScript(t, filepath.Join(dir, "output.log"), args) })
	b.Dir = dir
	return b
}

// NeedApache skips a test of what only Apache Kafka can show.
func NeedApache(t testing.TB) {
	t.Helper()
	if !External() {
		t.Skipf("this needs Apache Kafka: set %s", addrVariable)
	}
}

// Cluster starts three nodes of Apache Kafka, with the ids 1 to 3. The first is also the controller.
func Cluster(t testing.TB) (nodes []*Broker) {
	t.Helper()
	var voters string
	for id := 1; id <= 3; id++ {
		nodes = append(nodes, Apache(t, func(client, controller string) []string {
			voters = cmp.Or(voters, "controller.quorum.voters=1@"+controller)
			settings := []string{voters, "node.id=" + strconv.Itoa(id), "offsets.topic.replication.factor=3"}
			if id > 1 {
				settings = append(settings, "process.roles=broker", "listeners=CLIENT://"+client)
			}
			return settings
		}))
	}
	return nodes
}

// runScript waits for the broker's own word that it has started, because its port
// accepts connections seconds before it answers them.
func runScript(t testing.TB, logPath string, args []string) (kill func()) {
	t.Helper()
	log, err := os.Create(logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.Command(filepath.Join(testenv.Root(), "scripts", "kafka"), args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the log says more than the status
		close(exited)
	}()
	kill = func() {
		_ = cmd.Process.Kill() // it may have exited
		<-exited
	}
	for deadline := time.After(startTimeout); ; {
		select {
		case <-time.After(100 * time.Millisecond):
			if out, _ := os.ReadFile(logPath); bytes.Contains(out, []byte("Kafka Server started")) {
				return kill
			}
			continue
		case <-exited:
		case <-deadline:
		}
		kill()
		out, _ := os.ReadFile(logPath)
		t.Fatalf("Apache Kafka did not start:\n%s", out)
	}
}
