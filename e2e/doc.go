// Package e2e tests the pipeline binary as real processes, which it stops, kills
// and pauses.
//
// ETASTREAM_TEST_FULL=1 runs the fault tests at full length, ETASTREAM_TEST_SEED
// changes their schedules, and ETASTREAM_TEST_BROKER moves them to Apache Kafka.
package e2e
