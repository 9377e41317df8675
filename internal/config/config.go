// Package config reads and validates the YAML description of a job.
//
// Values come from the defaults, the file, ETASTREAM_* variables and
// command-line flags, each overruling the one before. A Config returned by
// Load or Parse is valid and has its defaults filled in.
package config

import (
	"time"

	"github.com/etastream/etastream/internal/expr"
)

// Message formats.
const (
	Arrow    = "arrow"
	JSON     = "json"
	Avro     = "avro"
	Protobuf = "protobuf"
)

// None turns off what a key names.
const None = "none"

// What the job does when its next input offset has been deleted.
const (
	Fail     = "fail"
	Earliest = "earliest"
)

// SASL mechanisms.
const (
	Plain       = "plain"
	ScramSHA256 = "scram-sha-256"
	ScramSHA512 = "scram-sha-512"
	OAuthBearer = "oauthbearer"
	MSKIAM      = "aws-msk-iam"
)

// Auto leaves the task or the loss to be settled from the data.
const Auto = "auto"

// Tasks.
const (
	Regression     = "regression"
	Classification = "classification"
)

// Orders of day and month in a date such as 01/02/2024.
const (
	DMY = "dmy"
	MDY = "mdy"
)

// Kernel types.
const (
	Gaussian   = "gaussian"
	Laplacian  = "laplacian"
	Matern     = "matern"
	Polynomial = "polynomial"
	Linear     = "linear"
)

// Kernel approximations.
const (
	Nystrom = "nystrom"
	RFF     = "rff"
)

// Losses.
const (
	Squared  = "squared"
	Huber    = "huber"
	Quantile = "quantile"
	Poisson  = "poisson"
	Logistic = "logistic"
	Hinge    = "hinge"
)

// Penalties.
const (
	Group = "group"
	Trace = "trace"
)

// Limits on the size of a model.
const (
	MaxKernels   = 2048
	MaxLandmarks = 4096   // features of one Nyström kernel
	MaxFeatures  = 262144 // features of all kernels together
)

// Config describes one job.
type Config struct {
	Name    string
	Kafka   Kafka
	Data    Data
	Labels  Labels
	History History
	Kernels Kernels
	MKL     MKL
	Publish Publish
	Score   Score
	HTTP    HTTP
	Worker  Worker

	Backfill, BackfillLabels []string // the paths of run --backfill and --backfill-labels, which have no keys
	// Retrain is that flag of run.
	Retrain bool
}

// Worker is what one copy of the job has of its own.
type Worker struct {
	Dir string // for waiting events that do not fit in memory; may be empty
}

// Kafka names the cluster and the job's topics.
type Kafka struct {
	Brokers                      []string
	Input, Format, Group         string
	Envelope                     string // "", table.Debezium or table.Connect
	Schemas                      Schemas
	CreateTopics                 bool
	Replicas, MinInSync          int // of the topics that are created; 0: auto
	Models, State, Rejects, Work string
	SessionTimeout               time.Duration
	OnLostOffset                 string  // Fail or Earliest
	MaxRejectShare               float64 // of recent input, in (0, 1]; 1 never stops the job
	TLS                          TLS
	SASL                         SASL
}

// Schemas says where those of Avro and Protobuf messages are.
type Schemas struct {
	Registry      Registry
	File, Message string
	Topic         string // whose messages are read
	OfLabels      bool   // the keys of the labels section chose them
	Mixed         bool   // the topic also has another message of the file
	AnyMessage    bool   // the topic has labels whose message is not set, so a message's prefix names its type
	Unset         bool   // Message is only the events', and may not be that of these labels
}

// Section returns the one of the config that messages about them should name.
func (s Schemas) Section() string {
	if s.OfLabels {
		return "labels"
	}
	return "kafka"
}

// Registry is a schema registry. It holds no secret.
type Registry struct{ URL, Username, PasswordFile, CAFile string }

// TLS secures the connections to the brokers.
type TLS struct {
	Enabled                               bool
	CAFile, CertFile, KeyFile, ServerName string
}

// SASL authenticates to the brokers. It holds no secret, so a Config is safe to log.
type SASL struct {
	Mechanism              string // "" for none
	Username, PasswordFile string
	OAuth                  OAuth
}

// OAuth says where bearer tokens come from: a server, or a file that something else renews.
type OAuth struct {
	TokenURL, ClientID, ClientSecretFile, TokenFile string
	Scopes                                          []string
	Extensions                                      map[string]string
}

// Data says what the input's columns mean.
type Data struct {
	Labels                    []string // several only for regression
	Task                      string   // Auto, Regression or Classification
	Classes                   []string
	ClassWeights              []float64 // nil, or parallel to Classes
	Balanced                  bool      // weigh classes by inverse frequency
	Features                  []string  // nil: every other column
	Weight                    string
	ID, Time, LabelTime       string
	Ignore, Categorical, Text []string
	Numeric, Times, Needed    []string // Needed is data.required
	Flatten                   *bool    // nil: as the format has it
	Explore                   bool     // flatten unless told not to, as init does; it has no key
	Adopt                     bool     // data.new_columns
	Zone                      string
	Warmup                    int
	Decimal                   string // "" (detect), "." or ","
	DateOrder                 string // "" (detect), DMY or MDY
	Where                     *expr.Expression
	Derive                    []expr.Column
}

// Kernels is nil where they are chosen from the data.
type Kernels []Kernel

// Kernel is one base kernel. Fields that its type does not use are zero.
type Kernel struct {
	Name, Type string
	Columns    []string // nil: all features
	Bandwidth  float64  // 0: the median distance
	Degree     int      // Polynomial only
	Nu         float64  // Matern only
	Approx     string   // Nystrom or RFF; "" for Linear
	Features   int      // 0 for Linear
	Requires   []string // kernels that must be active for this one to be
}

// MKL sets the objective and the learner.
type MKL struct {
	Loss     string
	Huber    float64 // threshold of the Huber loss
	Quantile float64 // of the quantile loss; 0 under any other
	Lambda   float64 // 0: auto
	Norm     float64 // at least 1; may be +Inf
	Penalty  string  // Group or Trace
	HalfLife float64 // rows; 0: auto; +Inf: none
	Batch    int     // 0: auto
}

// Publish sets when models go out.
type Publish struct {
	Every   time.Duration
	History int // earlier models kept for rollback
	Gate    bool
}

// Score configures the score command.
type Score struct {
	Input, Output, Format, Group string
	Keep                         []string // columns passed through
	Inline                       bool
	Asks                         Asks
}

// Asks is what is wanted besides scores.
type Asks struct {
	Explain             bool
	Interval, Threshold float64
}

// HTTP configures the status server, which is off unless Listen is set.
type HTTP struct {
	Listen    string
	Predict   bool
	TokenFile string
}
