package arrowsafe

import (
	"errors"
	"io"

	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"
)

// feed is the ipc.MessageReader through which Arrow gets frames that have been
// checked and decompressed. It shows Arrow one stream at a time.
type feed struct {
	src    source
	budget budget
	err    error // why the last frame was refused

	pending frame // a stream's schema, read but not handed over
	schema  *schemaShape
	sent    map[int64]bool // dictionaries that have arrived
}

// begin finds the next stream's schema, or returns io.EOF.
func (f *feed) begin() (err error) {
	for f.pending.kind == 0 {
		f.pending, err = f.src.next()
		if errors.Is(err, io.EOF) && f.schema == nil {
			return damaged("the stream ends before its schema")
		}
		if err != nil {
			return err
		}
	}
	if f.pending.kind != kindSchema {
		return errors.New("the Arrow data is a batch without a schema, as batch.serialize() writes: send a whole stream, as pyarrow.ipc.new_stream writes")
	}
	f.schema, err = checkSchema(f.pending.header)
	f.sent = map[int64]bool{}
	return err
}

// Message returns io.EOF at the end of the current stream.
func (f *feed) Message() (*ipc.Message, error) {
	fr, err := f.next()
	if err != nil {
		if !errors.Is(err, io.EOF) {
			f.err = err
		}
		return nil, err
	}
	return ipc.NewMessage(memory.NewBufferBytes(fr.header.data), memory.NewBufferBytes(fr.body)), nil
}

func (f *feed) next() (frame, error) {
	if fr := f.pending; fr.kind != 0 {
		f.pending = frame{}
		return fr, nil
	}
	fr, err := f.src.next()
	if err != nil {
		return fr, err
	}
	if fr.kind == 0 || fr.kind == kindSchema {
		f.pending = fr
		return fr, io.EOF
	}
	if batchOf(fr).child(batchCompression).present() {
		if fr, err = decompress(fr, f.budget); err != nil {
			return fr, err
		}
	}
	return fr, f.check(fr)
}

func (f *feed) check(fr frame) error {
	if fr.kind == kindBatch {
		// Arrow would parse an early batch as the dictionary that it expects.
		if len(f.sent) < len(f.schema.dictionaries) {
			return damaged("a batch comes before its dictionaries")
		}
		return checkBatch(fr, f.schema.batch, &f.budget)
	}
	id := fr.header.scalar(dictionaryID, 8)
	want, known := f.schema.dictionaries[id]
	if !known {
		return damaged("dictionary %d is not in the schema", id)
	}
	f.sent[id] = true
	return checkBatch(fr, want, &f.budget)
}

func (*feed) Retain()  {}
func (*feed) Release() {}
