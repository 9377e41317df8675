// Package schemas defines what a job publishes, and its encodings: the [Basis],
// the [Update], and the model [File] that holds one of each. docs/internals/formats.md
// specifies them for readers in other languages. To predict, use package model.
//
// Decoders accept damaged or hostile bytes, and return an error for them.
package schemas
