package join

// due is an entry of a ledger, and when its turn comes.
type due struct {
	time  float64
	entry int64
}

func (a due) before(b due) bool { return a.time < b.time || a.time == b.time && a.entry < b.entry }

// queue gives the earliest first. What comes in order costs O(1), and only the rest is a heap.
type queue struct{ line, heap []due }

func (q *queue) len() int { return len(q.line) + len(q.heap) }

func (q *queue) push(d due) {
	if n := len(q.line); n == 0 || q.line[n-1].before(d) {
		q.line = append(q.line, d)
		return
	}
	q.heap = append(q.heap, d)
	for i := len(q.heap) - 1; i > 0 && q.heap[i].before(q.heap[(i-1)/2]); i = (i - 1) / 2 {
		q.heap[i], q.heap[(i-1)/2] = q.heap[(i-1)/2], q.heap[i]
	}
}

func (q *queue) inLine() bool {
	return len(q.heap) == 0 || len(q.line) > 0 && q.line[0].before(q.heap[0])
}

// next returns the time of the first, or never.
func (q *queue) next() float64 {
	switch {
	case !q.inLine():
		return q.heap[0].time
	case len(q.line) > 0:
		return q.line[0].time
	}
	return never
}

func (q *queue) pop() (first due) {
	if q.inLine() {
		first, q.line = q.line[0], q.line[1:]
		return first
	}
	h, n := q.heap, len(q.heap)-1
	first, h[0], q.heap = h[0], h[n], h[:n]
	for i, child := 0, 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && h[child+1].before(h[child]) {
			child++
		}
		if !h[child].before(h[i]) {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	return first
}
