// Package stages is the flow of rows through a job, one file to a stage:
//
//	source → decode → train (encode, featurize, step) → checkpoint → publish
//
// [Run] feeds it from Kafka and publishes to a topic. [Fit] feeds it from a file
// and returns the model. The stages overlap, with bounded queues between them, and
// featurizing and stepping use all cores.
//
// The package is the body of the pipeline command. Its functions take that
// command's internal types, so other modules cannot call them, and they are not
// part of the stable API. To use a model, import package model.
package stages
