package crew

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/topics"
)

// Muster is what a leader calls the roll with.
type Muster struct {
	Job    *config.Config
	Client *kafka.Client
	Log    *slog.Logger
	Group  Group
}

// Group is the leader's consumer group. A roll is complete once the answers cover the others' partitions.
type Group interface {
	Latest() kafka.Assignment
	Regrouped() <-chan struct{}
}

// Chief is the leader's side. It calls the roll whenever the group changes, and now and then, and ends its term
// if a member no longer answers. Its methods work on nil, which has no helper.
type Chief struct {
	Muster
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	board   *board
	helpers []Hand // who answered last and are not leaving, by their ids
	term    *term
}

const (
	// A call is repeated for workers that had not found the topic yet. Only a dead one makes it last.
	callEvery, callLasts = 250 * time.Millisecond, 3 * time.Second
	// recallEvery is for what the group does not show: a worker that has partitions and does not answer,
	// as one of an earlier release, and one that dies after it has left the group.
	recallEvery = 10 * time.Second
)

// Lead returns once the roll has been called. If the topic cannot be used it says so, and tries again later.
func Lead(ctx context.Context, m Muster) *Chief {
	c := &Chief{Muster: m}
	c.life, c.stop = context.WithCancel(ctx)
	called := make(chan struct{})
	ready := sync.OnceFunc(func() { close(called) })
	c.running.Go(func() {
		for warned := false; ; warned = true {
			err := c.preside(ready)
			c.giveUp(err)
			if !warned && c.life.Err() == nil {
				c.Log.Warn("kafka.work cannot be used, so this worker does all the work and the others stand by", "cause", err)
			}
			ready()
			if !kafka.Sleep(c.life, recallEvery) {
				return
			}
		}
	})
	<-called
	return c
}

// preside keeps the roll up to date, and returns only with an error.
func (c *Chief) preside(called func()) error {
	if err := topics.Ensure(c.life, c.Client, c.Job, Topic(c.Job.Kafka.Work)); err != nil {
		return err
	}
	b, err := openBoard(c.life, c.Client, c.Job.Kafka.Work)
	if err != nil {
		return err
	}
	answers := make(chan notice, 1024)
	both, ctx := errgroup.WithContext(c.life)
	both.Go(func() error {
		return b.listen(ctx, func(n notice) error {
			c.current().hear(n)
			if n.Hand != nil && len(answers) < cap(answers) { // or else they are to another leader
				answers <- n
			}
			return nil
		})
	})
	both.Go(func() error {
		for first := true; ; first = false {
			regrouped := c.Group.Regrouped()
			hands, complete, err := c.call(ctx, b, answers, first)
			if err != nil {
				return err
			}
			c.note(b, hands)
			called()
			var recall <-chan time.Time
			if !complete || len(hands) > 0 {
				recall = time.After(recallEvery)
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-regrouped:
			case <-recall:
			}
		}
	})
	return both.Wait()
}

func (c *Chief) current() *term {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.term
}

// call returns the answers by their ids.
func (c *Chief) call(ctx context.Context, b *board, answers <-chan notice, first bool) (hands map[string]Hand, complete bool, err error) {
	call, hands := notice{Call: newID(), First: first}, map[string]Hand{}
	for range callLasts / callEvery {
		if err := b.post(ctx, call); err != nil {
			return nil, false, err
		}
		for again := time.After(callEvery); again != nil; {
			select {
			case <-ctx.Done():
				return nil, false, ctx.Err()
			case <-again:
				again = nil
			case n := <-answers:
				if n.Call == call.Call {
					hands[n.Hand.ID] = *n.Hand
				}
			}
			if c.covered(hands) && !c.current().misses(hands) {
				return hands, true, nil
			}
		}
	}
	return hands, false, nil
}

func (c *Chief) covered(hands map[string]Hand) bool {
	own := c.Group.Latest()
	partitions := slices.Clone(own.Partitions)
	for _, h := range hands {
		partitions = append(partitions, h.Partitions...)
	}
	slices.Sort(partitions)
	return len(slices.Compact(partitions)) >= own.Total
}

// misses reports whether a helper of the term is not among some hands.
func (t *term) misses(hands map[string]Hand) bool {
	return t != nil && slices.ContainsFunc(t.members[1:], func(id string) bool { return hands[id].ID == "" })
}

func (c *Chief) note(b *board, hands map[string]Hand) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.term.misses(hands) {
		c.term.End(&Ended{Why: "a worker no longer answers"})
	}
	helpers := slices.SortedFunc(maps.Values(hands), func(a, b Hand) int { return cmp.Compare(a.ID, b.ID) })
	helpers = slices.DeleteFunc(helpers, func(h Hand) bool { return h.Leaving || len(h.Partitions) == 0 })
	c.board, c.helpers = b, helpers[:min(len(helpers), Shelves-1)]
}

func (c *Chief) giveUp(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.helpers = nil
	if c.term != nil {
		c.term.Fail(cause)
	}
}

// Helped reports whether any worker has answered.
func (c *Chief) Helped() bool {
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.helpers) > 0
}

// Outdated reports whether a term that began now would have other members than the last.
func (c *Chief) Outdated() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !slices.EqualFunc(c.term.members[1:], c.helpers, func(id string, h Hand) bool { return id == h.ID })
}

// Begin starts a term from a checkpoint, given the shelves that this worker has in memory. Its errors are an [*Ended].
func (c *Chief) Begin(root string, shelves []int) (*Seat, error) {
	c.current().close("the leader starts over")
	c.mu.Lock()
	b, hands := c.board, append([]Hand{{Shelves: shelves}}, c.helpers...)
	c.term = nil
	c.mu.Unlock()
	if len(hands) == 1 {
		return nil, &Ended{Why: "the other workers have left"}
	}
	terms := &charter{Owners: deal(hands), Root: root}
	var problems []error
	for rank, h := range hands {
		_, end, err := c.Client.Offsets(c.life, b.topic, b.inbox(rank))
		terms.Members, terms.Offsets = append(terms.Members, h.ID), append(terms.Offsets, end)
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return nil, &Ended{Why: err.Error(), Failed: true}
	}
	t := startTerm(c.life, b, newID(), terms, 0)
	c.mu.Lock()
	c.term = t
	c.mu.Unlock()
	if err := b.post(c.life, notice{Term: t.id, Charter: terms}); err != nil {
		t.Fail(err)
	}
	return &t.Seat, nil
}

// Close ends its term.
func (c *Chief) Close() {
	if c != nil {
		c.current().close("the leader has ended it")
		c.stop()
		c.running.Wait()
	}
}
