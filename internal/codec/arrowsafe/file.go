package arrowsafe

import (
	"bytes"
	"errors"
	"io"
)

const (
	magic       = "ARROW1"
	magicPadded = 8
	trailerSize = int64(4 + len(magic)) // the footer's length, then the magic
)

// IsFile reports whether data starts like the file format (Feather version 2).
func IsFile(data []byte) bool { return bytes.HasPrefix(data, []byte(magic)) }

// fileSource presents a file as a stream: the footer's schema, then the
// dictionaries and batches that it lists. Arrow's FileReader would decode the
// footer unchecked, and skipping the magic is not enough, since polars leaves
// the leading schema unframed.
type fileSource struct {
	r           io.ReaderAt
	size, limit int64

	opened bool
	blocks []block
	body   bytes.Buffer
	end    int64 // where the footer starts
}

type block struct{ offset, length, kind int64 }

func (s *fileSource) next() (frame, error) {
	if !s.opened {
		s.opened = true
		return s.readFooter()
	}
	if len(s.blocks) == 0 {
		return frame{}, io.EOF
	}
	b := s.blocks[0]
	s.blocks = s.blocks[1:]
	if b.offset < magicPadded || b.length < 8 || b.length > s.end-b.offset {
		return frame{}, damaged("the file's footer lists a batch outside the file")
	}
	stream := streamSource{in: readerInput{io.NewSectionReader(s.r, b.offset, b.length), &s.body}, limit: s.limit, offset: b.offset}
	f, err := stream.next()
	if err == nil && f.kind != b.kind {
		err = damaged("the file's footer lists a batch at byte %d, and there is none", b.offset)
	}
	return f, err
}

func (s *fileSource) readFooter() (frame, error) {
	trailer, err := s.readAt(s.size-trailerSize, trailerSize)
	if err != nil {
		return frame{}, err
	}
	length := int64(le.Uint32(trailer))
	if string(trailer[4:]) != magic || length > maxMetadata {
		return frame{}, errNoFooter
	}
	s.end = s.size - trailerSize - length
	data, err := s.readAt(s.end, length)
	if err != nil {
		return frame{}, err
	}
	footer := (&flatbuffer{data: data}).follow(0)
	schema := footer.child(footerSchema)
	s.list(footer.vector(footerDictionaries, blockSize), kindDictionary)
	s.list(footer.vector(footerBatches, blockSize), kindBatch)
	if footer.bad || !schema.present() || schema.pos >= length {
		return frame{}, damaged("the file's footer points outside itself")
	}
	if err := s.checkCoverage(); err != nil {
		return frame{}, err
	}
	f, _, err := parseFrame(schemaMessage(data, schema.pos))
	return f, err
}

var errNoFooter = damaged("the file is cut short or has no footer")

func (s *fileSource) readAt(offset, n int64) ([]byte, error) {
	if offset < magicPadded {
		return nil, errNoFooter
	}
	data := make([]byte, n)
	_, err := io.ReadFull(io.NewSectionReader(s.r, offset, n), data)
	if errors.Is(err, io.EOF) {
		err = errNoFooter
	}
	return data, err
}

func (s *fileSource) list(v vector, kind int64) {
	for i := range v.n {
		pos := v.pos + i*blockSize
		s.blocks = append(s.blocks, block{v.uint(pos, 8), v.uint(pos+8, 4) + v.uint(pos+16, 8), kind})
	}
}

// checkCoverage refuses a footer that lists more bytes than the file has, as
// one batch listed many times would, and files joined end to end, of which the
// last footer describes only a part.
func (s *fileSource) checkCoverage() error {
	var total, last int64
	for _, b := range s.blocks {
		if b.length < 0 || b.length > s.end-total {
			return damaged("the file's footer lists more data than the file holds")
		}
		total += b.length
		last = max(last, b.offset+b.length)
	}
	const slack = 8 + 64 // the end-of-stream marker and alignment
	if len(s.blocks) > 0 && s.end-last > slack {
		return damaged("the file holds data that its footer does not list (Arrow files cannot be concatenated)")
	}
	return nil
}

// schemaMessage puts a Message table in front of a footer, with the footer's
// schema as its header. Flatbuffer offsets are relative, so they stay right.
func schemaMessage(footer []byte, schemaPos int64) []byte {
	const table, headerField, size = 16, 20, 32
	m := make([]byte, size, size+len(footer))
	le.PutUint32(m, table)
	for i, v := range []uint16{10, 12, 8, 10, 4} { // vtable: its size, the table's, then version, kind and header
		le.PutUint16(m[4+2*i:], v)
	}
	le.PutUint32(m[table:], table-4)
	le.PutUint32(m[headerField:], uint32(size+schemaPos-headerField))
	le.PutUint16(m[table+8:], versionV5)
	m[table+10] = kindSchema
	return append(m, footer...)
}
