package arrowsafe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// maxZstdWindow is the window of zstd's highest compression level.
const maxZstdWindow = 128 << 20

// maxRatio is the most that either codec can achieve: zstd's run of 128 KiB in
// four bytes.
const maxRatio = 32 << 10

// zstdDecoder is used only through DecodeAll, which is safe for concurrent use
// and decodes straight into its destination. Arrow's streaming decoder would
// allocate whatever window a frame declares, up to 512 MB, for every batch.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecodeAllCapLimit(true))
})

// decompress returns the frame as if it had been sent uncompressed. It tries
// the sizes on a copy of the budget; checkBatch then charges them.
func decompress(f frame, b budget) (frame, error) {
	batch := batchOf(f)
	buffers := batch.vector(batchBuffers, pairSize)
	codec := batch.child(batchCompression).scalar(compressionCodec, 1)
	slot := batch.slot(batchCompression)
	if batch.bad {
		return f, batch.err()
	}
	if err := b.spendRows(f); err != nil {
		return f, err
	}
	parts := make([]packed, buffers.n)
	var total int64
	for i := range parts {
		data, err := bufferAt(buffers, int64(i), f.body)
		if err == nil {
			parts[i], err = unpack(data)
		}
		if err == nil {
			err = b.spend(&b.bytes, parts[i].size, b.limits.bytes, "bytes once decompressed")
		}
		if err != nil {
			return f, err
		}
		if parts[i].size > maxRatio*int64(len(data)) {
			return f, damaged("a compressed buffer of %d bytes cannot hold the %d that it declares", len(data), parts[i].size)
		}
		total += parts[i].size
	}
	meta, body := bytes.Clone(batch.data), make([]byte, total)
	var offset int64
	for i, p := range parts {
		if err := p.expand(body[offset:offset+p.size:offset+p.size], codec); err != nil {
			return f, damaged("a buffer does not decompress to its declared %d bytes: %s", p.size, err.Error())
		}
		entry := meta[buffers.pos+int64(i)*pairSize:]
		le.PutUint64(entry, uint64(offset))
		le.PutUint64(entry[8:], uint64(p.size))
		offset += p.size
	}
	le.PutUint16(meta[slot:], 0)
	plain, _, err := parseFrame(meta)
	if err == nil && plain.kind != f.kind {
		err = damaged("parts of its metadata overlap")
	}
	plain.body = body
	return plain, err
}

// packed is one buffer of a compressed batch.
type packed struct {
	data   []byte
	size   int64
	stored bool // the writer found it not worth compressing
}

func unpack(data []byte) (packed, error) {
	if len(data) == 0 {
		return packed{stored: true}, nil
	}
	if len(data) < 8 {
		return packed{}, damaged("a compressed buffer lacks its length")
	}
	size, data := int64(le.Uint64(data)), data[8:]
	if size == -1 {
		return packed{data, int64(len(data)), true}, nil
	}
	return packed{data, size, size == 0}, nil
}

var errLength = errors.New("the length differs")

func (p packed) expand(dst []byte, codec int64) error {
	switch {
	case p.stored:
		copy(dst, p.data)
		return nil
	case codec == codecZstd:
		return expandZstd(dst, p.data)
	case codec == codecLZ4:
		return expandLZ4(dst, p.data)
	default:
		return fmt.Errorf("unknown codec %d", codec)
	}
}

func expandZstd(dst, src []byte) error {
	decoder, err := zstdDecoder()
	if err != nil {
		return err
	}
	out, err := decoder.DecodeAll(src, dst[:0])
	if err != nil {
		return fmt.Errorf("zstd: %w", err)
	}
	if len(out) != len(dst) {
		return errLength
	}
	if &out[0] != &dst[0] { // the decoder moves when it wants room to spare
		copy(dst, out)
	}
	return nil
}

func expandLZ4(dst, src []byte) error {
	r := lz4.NewReader(bytes.NewReader(src))
	defer r.Reset(nil) // returns its block to a pool
	if _, err := io.ReadFull(r, dst); err != nil {
		return err
	}
	// Reading on to the end also verifies the frame's checksum.
	n, err := r.Read(make([]byte, 1))
	if n > 0 {
		return errLength
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
