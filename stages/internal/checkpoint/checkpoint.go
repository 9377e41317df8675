// Package checkpoint is the stored form of a learner, and the parts in which every stage is stored.
//
// A checkpoint is a root part, which holds all that changes at every step, and
// parts that never change: bases, metrics and segments of rows. Each is named by
// its content, so an unchanged part is written once.
package checkpoint

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"
)

// ErrDamaged means that stored state is not safe to train on. It has passed a
// checksum, but whoever can write the topic can write that too. So loading checks
// all that training would index or divide by.
var ErrDamaged = errors.New("its parts do not fit each other or the config")

var strict, lenient = decoding(cbor.ExtraDecErrorUnknownField), decoding(cbor.ExtraDecErrorNone)

func decoding(errs cbor.ExtraDecErrorCond) cbor.DecMode {
	mode, err := cbor.DecOptions{MaxArrayElements: math.MaxInt32, MaxMapPairs: 1 << 20, UTF8: cbor.UTF8DecodeInvalid, ExtraReturnErrors: errs}.DecMode()
	if err != nil {
		panic(err)
	}
	return mode
}

// Decode refuses a field that it has no place for, which would otherwise be lost.
func Decode(data []byte, into any) error { return strict.Unmarshal(data, into) }

// Reader returns a stored part.
type Reader func(name string) ([]byte, error)

// Decode reads a part that holds one of this package's types.
func (read Reader) Decode(name string, into any) error {
	data, err := read(name)
	if err != nil {
		return err
	}
	return Decode(data, into)
}

// VersionOf returns that of a root, whatever else it holds.
func VersionOf(root []byte) (int, error) {
	var head struct{ Version int }
	err := lenient.Unmarshal(root, &head)
	return head.Version, err
}

// Root reads a root of any version, as one of the newest.
func (read Reader) Root(name string) (*Root, error) {
	data, err := read(name)
	if err != nil {
		return nil, err
	}
	version, err := VersionOf(data)
	if err != nil {
		return nil, err
	}
	switch version {
	case 0:
		var old Root1
		if err := Decode(data, &old); err != nil {
			return nil, err
		}
		return old.upgrade(read)
	case Version:
		root := &Root{}
		return root, Decode(data, root)
	}
	return nil, fmt.Errorf("it has version %d, and this release reads up to %d: upgrade the job", version, Version)
}

// Writer gathers a checkpoint's parts.
type Writer struct {
	Root  string
	Names []string          // of all the parts
	Fresh map[string][]byte // those that are not stored yet
	Err   error             // from encoding them
	// Send, if set, stores a fresh part at once, for [Writer.Stream]. Those are named in Sent.
	Send func(name string, data []byte) error
	Sent map[string]bool
	// Place lets other workers store parts of it.
	Place Place

	stored func(name string) bool
}

// Place is the manifest that parts are written for, and the parts that need not be.
type Place struct {
	Lineage  string
	Sequence int64
	Stored   []string
}

// Parts is those that another worker has added to a checkpoint, of which it has written the fresh ones.
type Parts struct{ Names, Fresh []string }

// Write stores what a function puts in a writer.
func (p Place) Write(send func(name string, data []byte) error, put func(*Writer)) (Parts, error) {
	stored := map[string]bool{}
	for _, name := range p.Stored {
		stored[name] = true
	}
	w := NewWriter(func(name string) bool { return stored[name] })
	w.Send = send
	put(w)
	for name, data := range w.Fresh {
		if w.Err == nil {
			w.Err, w.Sent[name] = send(name, data), true
		}
	}
	return Parts{Names: w.Names, Fresh: slices.Collect(maps.Keys(w.Sent))}, w.Err
}

// Adopt adds another worker's parts.
func (w *Writer) Adopt(p Parts) {
	w.Names = append(w.Names, p.Names...)
	for _, name := range p.Fresh {
		w.Sent[name] = true
	}
}

// NewWriter takes a test for the parts that are stored already.
func NewWriter(stored func(name string) bool) *Writer {
	return &Writer{Fresh: map[string][]byte{}, Sent: map[string]bool{}, stored: stored}
}

// Put adds a part and sets its name. It is encoded only if it has no name yet, or
// is not stored.
func (w *Writer) Put(name *string, kind string, encode func() ([]byte, error)) {
	if *name == "" || !w.stored(*name) {
		data, err := encode()
		if err != nil {
			w.Err = err
			return
		}
		sum := sha256.Sum256(data)
		*name = kind + "-" + hex.EncodeToString(sum[:10])
		if !w.stored(*name) {
			w.Fresh[*name] = data
		}
	}
	w.Names = append(w.Names, *name)
}

// Stream is Put for parts of which there may be too many to hold.
func (w *Writer) Stream(name *string, kind string, read func() ([]byte, error)) {
	if w.Err != nil {
		return
	}
	w.Put(name, kind, read)
	if data := w.Fresh[*name]; data != nil && w.Send != nil {
		w.Err = w.Send(*name, data)
		w.Sent[*name] = true
		delete(w.Fresh, *name)
	}
}

// PutBytes is Put for data that is at hand, and is the same whenever it has a name.
func (w *Writer) PutBytes(name *string, kind string, data []byte) {
	if *name != "" && !w.stored(*name) {
		w.Fresh[*name] = data
		w.Names = append(w.Names, *name)
		return
	}
	w.Put(name, kind, func() ([]byte, error) { return data, nil })
}

// PutValue is Put for one of this package's types.
func (w *Writer) PutValue(name *string, kind string, value any) {
	w.Put(name, kind, func() ([]byte, error) { return cbor.Marshal(value) })
}

// Each converts a list to or from its stored form. Nil stays nil.
func Each[A, B any](list []A, convert func(A) B) (out []B) {
	for _, item := range list {
		out = append(out, convert(item))
	}
	return out
}
