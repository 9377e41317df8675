// Package stages is the flow of rows through a job, a package below it to a stage:
//
//	source → train → learn → store → publish
//
// [Run] builds it on Kafka, and a worker drives it. [Fit] feeds the same learner
// from a file and returns the model. Reading overlaps learning, with a bounded queue
// between them, and featurizing and stepping use all cores.
//
// The other functions read or steer a job's stored state. All take the pipeline
// command's internal types, so they are of no use to other modules. To use a
// model, import package model.
package stages
