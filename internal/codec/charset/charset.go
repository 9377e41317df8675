// Package charset is the one place that turns a file's bytes into UTF-8.
package charset

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// Marks that may stand around a text, and are no part of it.
const (
	ByteOrderMark = "\ufeff"
	EndOfFileMark = 0x1a // left by DOS tools
)

// Wide recognises UTF-16 and UTF-32 by a byte order mark, or UTF-16 by the zero
// bytes of its first two characters. It returns nil for any other text.
func Wide(head []byte) (e encoding.Encoding, name string) {
	starts := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	zeros := func(i int) bool { return len(head) >= 4 && head[i] == 0 && head[i+2] == 0 && head[1-i] != 0 }
	switch {
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), "UTF-32"
	case starts("\xff\xfe"), zeros(1):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16"
	case starts("\xfe\xff"), zeros(0):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "UTF-16"
	}
	return nil, ""
}

// Narrow decodes a whole file by its byte order mark, if it has one.
func Narrow(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// Line returns a line that is not UTF-8 as if it were Windows-1252, and reports
// whether it did.
func Line(line string) (decoded string, guessed bool) {
	if utf8.ValidString(line) {
		return line, false
	}
	decoded, _ = charmap.Windows1252.NewDecoder().String(line) // every byte decodes
	return decoded, true
}
