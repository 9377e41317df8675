// Package schemas defines what a job publishes, and its encodings: the [Basis],
// the [Update], the Kafka messages that carry them and the model file that holds
// one of each. docs/formats.md specifies them for readers in other languages.
//
// Decoders accept damaged or hostile bytes, and return an error for them.
package schemas

import "errors"

// Format is the version of the formats that this package writes. Readers refuse
// a higher one.
const Format = 1

// ErrNewerFormat is wrapped by the errors for a format above [Format].
var ErrNewerFormat = errors.New("newer than this build")
