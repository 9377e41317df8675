package monitor

import (
	"slices"
	"time"
)

// recent is the job's counts over the last minute, about one a second, and what follows from them.
type recent struct {
	points []point   // oldest first; the last is the newest sample
	came   time.Time // when a message or a row last did
	behind bool
}

type point struct {
	at              time.Time
	taken, rejected int64
	unlabelled      int64 // the part of rejected that only lacked a label
	read, backlog   int64 // messages; the backlog is those that can be read
}

const window = time.Minute

// taken counts the rows that have been learned, or wait for their label.
func (s *Sample) taken() int64 {
	if s.Join != nil {
		return s.Join.Events()
	}
	return s.Learned
}

func (r *recent) add(now time.Time, s *Sample) {
	p := point{at: now, taken: s.taken(), rejected: s.RejectedMessages, unlabelled: s.RejectedRows["no_label"], read: s.Read, backlog: -s.Uncommitted}
	for _, n := range s.RejectedRows {
		p.rejected += n
	}
	for _, lag := range s.Lag {
		p.backlog += lag
	}
	n := len(r.points)
	if n == 0 || p.taken != r.now().taken || p.read != r.now().read {
		r.came = now
	}
	switch {
	case n > 0 && (p.read < r.now().read || p.taken < r.now().taken): // it has other partitions, or has gone back
		r.points = nil
	case n > 1 && now.Sub(r.points[n-2].at) < time.Second:
		r.points = r.points[:n-1]
	}
	r.points = append(r.points, p)
	for len(r.points) > 1 && now.Sub(r.points[1].at) > window {
		r.points = r.points[1:]
	}
	r.judgeBacklog()
}

func (r *recent) now() point { return r.points[len(r.points)-1] }

// before returns the last point that is at least so much older than the newest, or else the first.
func (r *recent) before(age time.Duration) point {
	then := r.now().at.Add(-age)
	i := slices.IndexFunc(r.points, func(p point) bool { return p.at.After(then) })
	return r.points[max(i-1, 0)]
}

// judgeBacklog goes by how long messages wait, since their number says little. The job is behind once they have
// waited for some seconds or plainly will, and until they wait for under one. So a backlog is one trouble from end to end.
func (r *recent) judgeBacklog() {
	const long, many = 10 * time.Second, 1000
	now := r.now()
	readIn := func(span time.Duration) int64 { return now.read - r.before(span).read }
	if r.behind {
		r.behind = now.backlog > readIn(time.Second)
		return
	}
	then := r.before(long)
	haveWaited := now.at.Sub(then.at) >= long && then.backlog > readIn(long)
	r.behind = now.backlog > readIn(3*time.Second) && (haveWaited || now.backlog > max(readIn(long/2), many))
}
