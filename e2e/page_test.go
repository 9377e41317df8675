package e2e

import (
	"testing"

	"github.com/etastream/etastream/internal/testkit/brokertest"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/internal/testkit/testenv"
)

// watched returns a job that has learned some rows, its worker, and its page.
func watched(t *testing.T, broker string) (*jobtest.Job, *process, *testenv.Tab) {
	addr := brokertest.FreeAddr(t)
	j := jobtest.New(t, broker, 1, "http.listen: "+addr)
	j.SendRows(0, jobtest.Draw(1, 1000, jobtest.Usual), 100)
	w := startWorker(j)
	j.AwaitRows(1000)
	tab := testenv.Open(t, "http://"+addr, 360)
	tab.AwaitText("#tiles", "1,000 in all")
	return j, w, tab
}

func TestThePageShowsThatKafkaIsAwayAndBack(t *testing.T) {
	t.Parallel()
	broker := brokertest.Restartable(t)
	j, _, tab := watched(t, broker.Addr)
	broker.Stop()
	tab.AwaitText("#notices .bad", "Kafka has been away since")
	tab.AwaitText(".stale #tiles", "not known now")
	tab.WantNoSpill()
	broker.Restart()
	j.SendRows(0, jobtest.Draw(2, 1000, jobtest.Usual), 100)
	tab.AwaitText("#tiles", "2,000 in all")
	tab.AwaitText("#state", "healthy")
}

func TestAnOpenPageKeepsWhyTheJobHasExited(t *testing.T) {
	t.Parallel()
	j, w, tab := watched(t, brokertest.Addr(t))
	j.Delete(j.Config.Kafka.Input)
	w.wantExit(t, 1)
	tab.AwaitText("#notices", "It has not come back yet")
	tab.AwaitText("#notices .bad", j.Config.Kafka.Input)
	tab.AwaitText("#state", "stopped")
}
