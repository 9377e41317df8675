// Package stages is the flow of rows through a job, one file to a stage:
//
//	source → decode → train (encode, featurize, step) → checkpoint → publish
//
// [Run] feeds it from Kafka and publishes to a topic. [Fit] feeds it from a file
// and returns the model. The stages overlap, with bounded queues between them, and
// featurizing and stepping use all cores.
//
// The other functions read or steer a job's stored state. All take the pipeline
// command's internal types, so they are of no use to other modules. To use a
// model, import package model.
package stages
