package arrowsafe

import "fmt"

type limits struct {
	bytes  int64 // of buffers, decompressed
	rows   int64
	values int64 // null and run-end encoded arrays hold any number in no bytes
	unit   string
}

// budget counts what one message or batch has used. It is also Arrow's
// allocator, for what metadata does not foretell: joining dictionary deltas.
type budget struct {
	limits                         limits
	bytes, rows, values, allocated int64
}

func (b *budget) spend(used *int64, n, limit int64, what string) error {
	if n < 0 {
		return damaged("a negative number of %s", what)
	}
	if n > limit-*used {
		return fmt.Errorf("the Arrow %s declares %d %s, above the limit of %d: %w",
			b.limits.unit, uint64(*used)+uint64(n), what, limit, ErrOverLimit)
	}
	*used += n
	return nil
}

func (b *budget) spendRows(f frame) error {
	if f.kind != kindBatch {
		return nil
	}
	rows := f.header.scalar(batchRows, 8)
	if err := f.header.err(); err != nil {
		return err
	}
	return b.spend(&b.rows, rows, b.limits.rows, "rows")
}

// Allocate panics when the budget is spent, as an allocator has no other way
// to refuse. Every call into Arrow runs under Guard.
func (b *budget) Allocate(size int) []byte {
	if err := b.spend(&b.allocated, int64(size), 2*b.limits.bytes, "bytes in memory"); err != nil {
		panic(err)
	}
	return make([]byte, size)
}

func (b *budget) Reallocate(size int, old []byte) []byte {
	if size <= len(old) {
		return old[:size]
	}
	grown := b.Allocate(size)
	copy(grown, old)
	return grown
}

func (*budget) Free([]byte) {}
