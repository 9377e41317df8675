package live

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zlib"

	"github.com/etastream/etastream/internal/codec/envelope"
	"github.com/etastream/etastream/internal/feature/history"
	"github.com/etastream/etastream/schemas"
)

// A history topic is a chain of pages, each followed by a journal of facts.
// docs/internals/history.md specifies its messages.

// PageID names a page.
type PageID struct {
	Version int64  // the state's sequence number when it was written, which fences older writers
	Number  int64  // higher than those of the lineage's earlier pages
	Name    string // random
}

// Compare orders pages as they were written. Those of rival writers may be equal.
func (id PageID) Compare(other PageID) int {
	return cmp.Or(cmp.Compare(id.Version, other.Version), cmp.Compare(id.Number, other.Number))
}

// Link is a page's place in the chain. Pages come in sets, which are applied together.
type Link struct {
	PageID
	After string // the name of the page before, or "" if it starts a chain
	// Needs is 0 except on the last page of a set. There it is the number of the first page that
	// the whole history needs.
	Needs       int64
	First, Span int // as in a history.Page
}

// Messages returns those that carry a page, with values of at most so many bytes.
func (l Link) Messages(lineage string, value []byte, room int) []envelope.Message {
	messages := envelope.Document{Type: envelope.TypePage, Lineage: lineage, Version: l.Version, Name: l.Name}.SplitAt(room, value)
	for _, m := range messages {
		m.Headers["number"] = strconv.FormatInt(l.Number, 10)
		m.Headers["after"] = l.After
		m.Headers["needs"] = strconv.FormatInt(l.Needs, 10)
		m.Headers["stripe"] = fmt.Sprintf("%d+%d", l.First, l.Span)
	}
	return messages
}

// ParseLink reads the headers of a page's message.
func ParseLink(header func(string) string) (Link, envelope.Chunk, error) {
	chunk, err := envelope.ParseChunk(header)
	if err != nil {
		return Link{}, chunk, err
	}
	l := Link{PageID: PageID{Version: chunk.Version, Name: chunk.Name}, After: header("after")}
	numbers := header("number") + " " + header("needs") + " " + header("stripe")
	if _, err := fmt.Sscanf(numbers, "%d %d %d+%d", &l.Number, &l.Needs, &l.First, &l.Span); err != nil {
		return Link{}, chunk, fmt.Errorf("the headers number, needs and stripe: %w", err)
	}
	return l, chunk, nil
}

// EncodePage returns the value of a page that was written under a plan.
func EncodePage(plan *schemas.History, page []byte) ([]byte, error) {
	text, err := json.Marshal(plan)
	if err != nil {
		return nil, err
	}
	var value bytes.Buffer
	w, err := zlib.NewWriterLevel(&value, zlib.BestSpeed)
	if err != nil {
		return nil, err
	}
	_, planErr := w.Write(append(text, '\n'))
	_, pageErr := w.Write(page)
	err = errors.Join(planErr, pageErr, w.Close())
	return value.Bytes(), err
}

// mostPageBytes is far above what a writer puts in one.
const mostPageBytes = 64 << 20

func decodePage(value []byte) (*history.Plan, []byte, error) {
	r, err := zlib.NewReader(bytes.NewReader(value))
	if err != nil {
		return nil, nil, err
	}
	data, err := io.ReadAll(io.LimitReader(r, mostPageBytes))
	if err != nil {
		return nil, nil, err
	}
	if len(data) == mostPageBytes {
		return nil, nil, errors.New("a page of the history is too large")
	}
	text, page, _ := bytes.Cut(data, []byte{'\n'})
	var h schemas.History
	if err := json.Unmarshal(text, &h); err != nil {
		return nil, nil, err
	}
	plan, err := history.NewPlan(&h)
	return plan, page, err
}

// Entry is a message of a journal. It has no headers, which would outweigh its facts.
type Entry struct {
	Page  PageID
	Index int64
	Facts []byte
}

const factsPrefix = "facts/"

// Key is the same in every journal of a lineage, so that compaction drops the earlier ones.
func (e Entry) Key(lineage string) string { return fmt.Sprint(factsPrefix, lineage, "/", e.Index) }

// Value returns that of its message.
func (e Entry) Value() []byte {
	value := fmt.Appendf(nil, "%d %d %s\n", e.Page.Version, e.Page.Number, e.Page.Name)
	return append(value, e.Facts...)
}

// ParseEntry reads a message whose key [IsEntry].
func ParseEntry(key string, value []byte) (e Entry, err error) {
	head, facts, _ := bytes.Cut(value, []byte{'\n'})
	index := key[strings.LastIndexByte(key, '/')+1:]
	if _, err := fmt.Sscan(index+" "+string(head), &e.Index, &e.Page.Version, &e.Page.Number, &e.Page.Name); err != nil {
		return Entry{}, fmt.Errorf("a message of the history's journal is damaged: %w", err)
	}
	e.Facts = facts
	return e, nil
}

// IsEntry reports whether a key is that of a journal's message.
func IsEntry(key string) bool { return strings.HasPrefix(key, factsPrefix) }

// LineageOf returns the one in the key of any message on a history topic, or "".
func LineageOf(key string) string {
	parts := strings.SplitN(key, "/", 3)
	if len(parts) < 3 {
		return ""
	}
	return parts[1]
}
