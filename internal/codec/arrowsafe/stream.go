package arrowsafe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	continuation = "\xff\xff\xff\xff"
	maxMetadata  = 32 << 20
)

// frame is one IPC message. The zero frame marks the end of a stream.
type frame struct {
	kind   int64
	header object // within the metadata
	body   []byte
}

// source yields frames, then io.EOF. Empty input is an error.
type source interface {
	next() (frame, error)
}

// parseFrame returns a frame without its body, and the body's length.
func parseFrame(meta []byte) (frame, int64, error) {
	root := (&flatbuffer{data: meta[:len(meta):len(meta)]}).follow(0)
	f := frame{kind: root.scalar(messageKind, 1), header: root.child(messageHeader)}
	version, bodyLength := root.scalar(messageVersion, 2), root.scalar(messageBodyLength, 8)
	switch {
	case root.bad:
		return f, 0, root.err()
	case !f.header.present() || bodyLength < 0:
		return f, 0, damaged("a message has no header or a negative length")
	case version != versionV4 && version != versionV5:
		return f, 0, fmt.Errorf("the Arrow metadata has version V%d, and only V4 and V5 can be read", version+1)
	case f.kind < kindSchema || f.kind > kindBatch:
		return f, 0, fmt.Errorf("the Arrow data holds a message of type %d, which is not part of a table", f.kind)
	}
	return f, bodyLength, nil
}

// input hands out the next n bytes, or fewer at its end. Memory is spent only
// on bytes that are really there. A body is valid until the next one is taken.
type input interface {
	take(n int64, body bool) ([]byte, error)
}

type sliceInput struct{ rest []byte }

func (s *sliceInput) take(n int64, _ bool) ([]byte, error) {
	n = min(n, int64(len(s.rest)))
	taken := s.rest[:n:n]
	s.rest = s.rest[n:]
	return taken, nil
}

// readerInput reuses one buffer for the bodies, which Arrow copies out of.
type readerInput struct {
	r    io.Reader
	body *bytes.Buffer
}

// take trusts a stated length only up to a point, and grows beyond it as bytes come.
func (s readerInput) take(n int64, body bool) ([]byte, error) {
	const trusted = 1 << 20
	buffer := s.body
	if !body {
		buffer = new(bytes.Buffer)
	}
	buffer.Reset()
	buffer.Grow(int(min(n, trusted)) + bytes.MinRead)
	_, err := buffer.ReadFrom(io.LimitReader(s.r, n))
	return buffer.Bytes(), err
}

// IsStream reports whether data starts like the stream format, old or current.
func IsStream(data []byte) bool {
	return bytes.HasPrefix(data, []byte(continuation)) || isLegacy(data)
}

// isLegacy recognises a padded length followed by a small root offset.
func isLegacy(data []byte) bool {
	return len(data) >= 8 && le.Uint32(data)%8 == 4 && le.Uint32(data) < 1<<20 && le.Uint32(data[4:]) <= 24 && data[4]%4 == 0 && data[4] != 0
}

type streamSource struct {
	in     input
	limit  int64 // on a body's length
	offset int64
}

func (s *streamSource) next() (frame, error) {
	prefix, err := s.in.take(8, false)
	if err != nil {
		return frame{}, err
	}
	if err := s.checkPrefix(prefix); err != nil {
		return frame{}, err
	}
	s.offset += 8
	metaLength := int64(le.Uint32(prefix[4:]))
	if metaLength == 0 {
		return frame{}, nil
	}
	meta, err := s.take(metaLength, maxMetadata, "metadata")
	if err != nil {
		return frame{}, err
	}
	f, bodyLength, err := parseFrame(meta)
	if err == nil {
		f.body, err = s.take(bodyLength, s.limit, "body")
	}
	return f, err
}

func (s *streamSource) checkPrefix(prefix []byte) error {
	switch marked := bytes.HasPrefix(prefix, []byte(continuation)); {
	case marked && len(prefix) == 8:
		return nil
	case len(prefix) == 0 && s.offset > 0:
		return io.EOF
	case len(prefix) == 0:
		return errors.New("not Arrow data: it is empty")
	case marked || bytes.HasPrefix([]byte(continuation), prefix):
		return damaged("it is cut short at byte %d", s.offset+int64(len(prefix)))
	case s.offset > 0:
		return damaged("the bytes at offset %d are not an IPC message", s.offset)
	case isLegacy(prefix):
		return errors.New("the Arrow stream has the legacy framing of Arrow before 0.15: write it without use_legacy_format")
	case prefix[0] == '{' || prefix[0] == '[':
		return errors.New("not Arrow data: it looks like JSON (for a topic of JSON events, set kafka.format: json)")
	default:
		return fmt.Errorf("not Arrow data: it starts with %q", prefix)
	}
}

func (s *streamSource) take(n, limit int64, what string) ([]byte, error) {
	if n > limit {
		return nil, fmt.Errorf("an Arrow batch declares %d bytes of %s, above the limit of %d: it is damaged, or needs to be split", n, what, limit)
	}
	data, err := s.in.take(n, what == "body")
	if err == nil && int64(len(data)) < n {
		err = damaged("it is cut short: the %s at byte %d needs %d bytes and has %d", what, s.offset, n, len(data))
	}
	s.offset += n
	return data, err
}
