package arrowsafe

import "encoding/binary"

// Field numbers and enum values of Arrow's Message.fbs, Schema.fbs and
// File.fbs. Arrow's generated accessors are internal to it, and unchecked.
const (
	messageVersion, messageKind, messageHeader, messageBodyLength = 0, 1, 2, 3
	schemaEndianness, schemaFields, schemaMetadata                = 0, 1, 2
	fieldName, fieldKind, fieldType                               = 0, 2, 3
	fieldDictionary, fieldChildren, fieldMetadata                 = 4, 5, 6
	batchRows, batchNodes, batchBuffers                           = 0, 1, 2
	batchCompression, batchVariadic                               = 3, 4
	dictionaryID, dictionaryData                                  = 0, 1
	footerSchema, footerDictionaries, footerBatches               = 1, 2, 3
	intWidth, intSigned, floatPrecision, decimalWidth             = 0, 1, 0, 2
	timestampZone, unionIDs, compressionCodec                     = 1, 1, 0

	kindSchema, kindDictionary, kindBatch = 1, 2, 3
	versionV4, versionV5                  = 3, 4
	codecLZ4, codecZstd                   = 0, 1
	precisionSingle, precisionDouble      = 1, 2

	typeInt, typeFloat, typeDecimal, typeTimestamp, typeUnion = 2, 3, 7, 10, 14
	typeBinaryView, typeStringView, typeLast                  = 23, 24, 26

	pairSize  = 16 // a FieldNode (length, nulls) or a Buffer (offset, length)
	blockSize = 24 // a footer Block (offset, metadata length, body length)
)

var le = binary.LittleEndian

// flatbuffer reads metadata with bounds checks. A read outside it gives zero
// and sets bad, so that a walk needs to test only once, at its end.
type flatbuffer struct {
	data []byte
	bad  bool
}

// uint reads a little-endian integer of 1, 2, 4 or 8 bytes.
func (f *flatbuffer) uint(pos, size int64) int64 {
	if pos < 0 || pos > int64(len(f.data))-size {
		f.bad = true
		return 0
	}
	switch b := f.data[pos:]; size {
	case 1:
		return int64(b[0])
	case 2:
		return int64(le.Uint16(b))
	case 4:
		return int64(le.Uint32(b))
	default:
		return int64(le.Uint64(b))
	}
}

func (f *flatbuffer) follow(pos int64) object { return object{f, pos + f.uint(pos, 4)} }

func (f *flatbuffer) err() error {
	if f.bad {
		return damaged("its metadata points outside itself")
	}
	return nil
}

// object is a flatbuffer table. An absent one has pos 0 and no fields.
type object struct {
	*flatbuffer
	pos int64
}

func (o object) present() bool { return o.pos != 0 }

// slot returns the position of a field's vtable entry, or 0.
func (o object) slot(field int64) int64 {
	if !o.present() {
		return 0
	}
	vtable := o.pos - int64(int32(o.uint(o.pos, 4)))
	if 4+2*field >= o.uint(vtable, 2) {
		return 0
	}
	return vtable + 4 + 2*field
}

// at returns the position of a field's value, or 0.
func (o object) at(field int64) int64 {
	if slot := o.slot(field); slot != 0 {
		if offset := o.uint(slot, 2); offset != 0 {
			return o.pos + offset
		}
	}
	return 0
}

func (o object) scalar(field, size int64) int64 {
	if pos := o.at(field); pos != 0 {
		return o.uint(pos, size)
	}
	return 0
}

func (o object) child(field int64) object {
	if pos := o.at(field); pos != 0 {
		return o.follow(pos)
	}
	return object{o.flatbuffer, 0}
}

// vector is known to lie within its flatbuffer.
type vector struct {
	*flatbuffer
	pos, n int64
}

func (o object) vector(field, elemSize int64) vector {
	v := o.child(field)
	if !v.present() {
		return vector{flatbuffer: o.flatbuffer}
	}
	n := o.uint(v.pos, 4)
	if v.pos+4+n*elemSize > int64(len(o.data)) {
		o.bad = true
		return vector{flatbuffer: o.flatbuffer}
	}
	return vector{o.flatbuffer, v.pos + 4, n}
}

func (o object) bytes(field int64) []byte {
	v := o.vector(field, 1)
	return o.data[v.pos : v.pos+v.n]
}

func (v vector) object(i int64) object { return v.follow(v.pos + 4*i) }

func (v vector) pair(i int64) (int64, int64) {
	return v.uint(v.pos+pairSize*i, 8), v.uint(v.pos+pairSize*i+8, 8)
}
