package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/etastream/etastream/internal/kafka/fetch"
)

const (
	minBackoff = 20 * time.Millisecond
	maxBackoff = 500 * time.Millisecond // bounds the delay in noticing that a broker is back
	briefFault = time.Second            // a fault that is over sooner, such as a session that has expired, is not logged
	logEvery   = 5 * time.Second
	// missingGrace covers the time that news of a topic or partition takes to reach every broker.
	missingGrace = 3 * time.Second
)

// operation describes a call to retry. Zero durations take the defaults.
type operation struct {
	what     string        // starts each error and log line
	patience time.Duration // how long to go on after the first fault
	grace    time.Duration // how long to doubt that a topic or partition is missing
	quiet    bool
}

// retry calls attempt until it succeeds or fails for good. Routes are looked up
// afresh after every fault.
func (c *Client) retry(ctx context.Context, op operation, attempt func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(errClosed) })()
	if c.life.Err() != nil {
		cancel(errClosed)
	}

	var faults faultRun
	defer c.failing.Delete(&faults)
	for backoff := minBackoff; ctx.Err() == nil; backoff = min(2*backoff, maxBackoff) {
		err := attempt(ctx)
		if err == nil {
			if !faults.logged.IsZero() {
				c.cfg.Log.Info("Kafka call recovered", "call", op.what, "after", faults.age())
			}
			return nil
		}
		if ctx.Err() != nil {
			break
		}
		if err := faults.add(err, cmp.Or(op.patience, c.cfg.Patience), cmp.Or(op.grace, missingGrace)); err != nil {
			return fmt.Errorf("%s: %w", op.what, err)
		}
		c.routes.forget()
		if !op.quiet && faults.missing.IsZero() && faults.age() > briefFault {
			c.failing.Store(&faults, Fault{faults.first, err})
			if first := c.Away(); first.Since.Equal(faults.first) && time.Since(faults.logged) > logEvery { // one call speaks for all
				faults.logged = time.Now()
				c.cfg.Log.Warn("Kafka call failed, retrying", "call", op.what, "error", err)
			}
		}
		Sleep(ctx, backoff/2+rand.N(backoff/2))
	}
	return fmt.Errorf("%s: %w", op.what, faults.interrupted(ctx))
}

// Fault is a failure that is being waited out.
type Fault struct {
	Since time.Time
	Cause error
}

// Away returns the oldest fault of the calls in progress, or a zero one.
func (c *Client) Away() (oldest Fault) {
	for _, value := range c.failing.Range {
		if f := value.(Fault); oldest.Cause == nil || f.Since.Before(oldest.Since) {
			oldest = f
		}
	}
	return oldest
}

// faultRun tracks the unbroken run of faults of one call.
type faultRun struct {
	last                   error
	first, missing, logged time.Time
}

func (f *faultRun) age() time.Duration { return time.Since(f.first).Round(time.Millisecond) }

// add records a fault, and returns an error if it is time to give up.
func (f *faultRun) add(err error, patience, grace time.Duration) error {
	f.last = err
	f.first = cmp.Or(f.first, time.Now())
	switch {
	case !transient(err):
		return err
	case isAny(err, ErrNoTopic, fetch.ErrNoPartition):
		f.missing = cmp.Or(f.missing, time.Now())
		if time.Since(f.missing) > min(grace, patience) {
			return err
		}
		return nil
	case f.age() > patience:
		return fmt.Errorf("gave up after %v: %w", f.age(), err)
	}
	f.missing = time.Time{}
	return nil
}

// interrupted says why ctx ended, and what the call was waiting out. That fault is
// not wrapped, so that an unconfirmed ErrNoTopic cannot be mistaken for a verdict.
func (f *faultRun) interrupted(ctx context.Context) error {
	err := ctx.Err()
	if errors.Is(context.Cause(ctx), errClosed) {
		err = errClosed
	}
	if f.last == nil {
		return err
	}
	return fmt.Errorf("%w, %w after: %s", err, ErrAway, f.last.Error())
}

// Sleep reports whether the time has passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
