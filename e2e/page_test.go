package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/testkit/brokertest"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/internal/testkit/testenv"
)

func TestThePageShowsThatKafkaIsAwayAndBack(t *testing.T) {
	t.Parallel()
	broker, addr := brokertest.Restartable(t), brokertest.FreeAddr(t)
	j := jobtest.New(t, broker.Addr, 1, "http.listen: "+addr)
	j.SendRows(0, jobtest.Draw(1, 1000, jobtest.Usual), 100)
	startWorker(j)
	j.AwaitRows(1000)
	shows := func(state string, parts ...string) {
		j.Until("the state is "+state, func() bool {
			res, err := http.Get("http://" + addr + "/status.json")
			j.Must(err)
			defer res.Body.Close()
			status, err := io.ReadAll(res.Body)
			return err == nil && strings.Contains(string(status), `"state":"`+state)
		})
		page := testenv.Browse(t, "http://"+addr, "--window-size=320,2400")
		for _, part := range parts {
			if !strings.Contains(page, part) {
				t.Errorf("while the state is %s, the page lacks %q", state, part)
			}
		}
	}
	broker.Stop()
	shows("Kafka is away", "Kafka has been away since", `<body class="stale">`, "<dt>Lag</dt><dd>–</dd>")
	broker.Restart()
	j.SendRows(0, jobtest.Draw(2, 1000, jobtest.Usual), 100)
	j.AwaitRows(2000)
	shows("healthy", ">healthy<", "<dt>Lag</dt><dd>0</dd>")
}
