package config

import (
	"math"
	"slices"
	"time"
)

// A key is one setting: its dotted path, its default as a user would write it
// ("" for none, or one that depends on other keys), and how to store it.
type key struct {
	path, def string
	store     func(value) error
}

// into makes a key's store function from a field and the parser of its values.
func into[T any](field *T, parse func(value) (T, error)) func(value) error {
	return func(v value) error {
		x, err := parse(v)
		if err == nil {
			*field = x
		}
		return err
	}
}

// jobKeys lists every key of a job, bound to the fields of c. The file's
// grammar, the defaults, the variables' names and the suggestions for misspelt
// keys all derive from it.
func jobKeys(c *Config) []key {
	k, d, m := &c.Kafka, &c.Data, &c.MKL
	inf := math.Inf(1)
	auto, format := words{Auto: 0}, oneOf(Arrow, JSON, Avro, Protobuf)
	return []key{
		{"name", "", into(&c.Name, kafkaName(maxTopicLength-len(".requests")))},

		{"kafka.brokers", "", into(&k.Brokers, brokers)},
		{"kafka.input", "", into(&k.Input, topic)},
		{"kafka.format", Arrow, into(&k.Format, format)},
		{"kafka.envelope", None, into(&k.Envelope, envelope)},
		{"kafka.registry.url", "", into(&k.Schemas.Registry.URL, webAddress)},
		{"kafka.registry.username", "", into(&k.Schemas.Registry.Username, text)},
		{"kafka.registry.password_file", "", into(&k.Schemas.Registry.PasswordFile, text)},
		{"kafka.registry.ca_file", "", into(&k.Schemas.Registry.CAFile, text)},
		{"kafka.schema_file", "", into(&k.Schemas.File, text)},
		{"kafka.message", "", into(&k.Schemas.Message, text)},
		{"kafka.group", "", into(&k.Group, text)},
		{"kafka.create_topics", "true", into(&k.CreateTopics, boolean)},
		{"kafka.replicas", Auto, into(&k.Replicas, whole(1, 16, auto))},
		{"kafka.min_insync_replicas", Auto, into(&k.MinInSync, whole(1, 16, auto))},
		{"kafka.models", "", into(&k.Models, topic)},
		{"kafka.state", "", into(&k.State, topic)},
		{"kafka.rejects", "", into(&k.Rejects, topic)},
		{"kafka.work", "", into(&k.Work, topic)},
		{"kafka.session_timeout", "6s", into(&k.SessionTimeout, duration(100*time.Millisecond, time.Hour))},
		{"kafka.on_lost_offset", Fail, into(&k.OnLostOffset, oneOf(Fail, Earliest))},
		{"kafka.max_reject_share", "0.5", into(&k.MaxRejectShare, share)},
		{"kafka.tls.enabled", "", into(&k.TLS.Enabled, boolean)},
		{"kafka.tls.ca_file", "", into(&k.TLS.CAFile, text)},
		{"kafka.tls.cert_file", "", into(&k.TLS.CertFile, text)},
		{"kafka.tls.key_file", "", into(&k.TLS.KeyFile, text)},
		{"kafka.tls.server_name", "", into(&k.TLS.ServerName, text)},
		{"kafka.sasl.mechanism", "", into(&k.SASL.Mechanism, oneOf(Plain, ScramSHA256, ScramSHA512, OAuthBearer, MSKIAM))},
		{"kafka.sasl.username", "", into(&k.SASL.Username, text)},
		{"kafka.sasl.password_file", "", into(&k.SASL.PasswordFile, text)},
		{"kafka.sasl.oauth.token_url", "", into(&k.SASL.OAuth.TokenURL, webAddress)},
		{"kafka.sasl.oauth.client_id", "", into(&k.SASL.OAuth.ClientID, text)},
		{"kafka.sasl.oauth.client_secret_file", "", into(&k.SASL.OAuth.ClientSecretFile, text)},
		{"kafka.sasl.oauth.scopes", "", into(&k.SASL.OAuth.Scopes, names)},
		{"kafka.sasl.oauth.extensions", "", into(&k.SASL.OAuth.Extensions, extensions)},
		{"kafka.sasl.oauth.token_file", "", into(&k.SASL.OAuth.TokenFile, text)},

		{"data.label", "", into(&d.Labels, someNames)},
		{"data.id", "", into(&d.ID, text)},
		{"data.time", "", into(&d.Time, text)},
		{"data.label_time", "", into(&d.LabelTime, text)},
		{"data.task", Auto, into(&d.Task, oneOf(Auto, Regression, Classification))},
		{"data.classes", "", into(&d.Classes, classes)},
		{"data.class_weights", "", d.storeClassWeights},
		{"data.features", "", into(&d.Features, someNames)},
		{"data.weight", "", into(&d.Weight, text)},
		{"data.ignore", "", into(&d.Ignore, names)},
		{"data.categorical", "", into(&d.Categorical, names)},
		{"data.text", "", into(&d.Text, names)},
		{"data.numeric", "", into(&d.Numeric, names)},
		{"data.times", "", into(&d.Times, names)},
		{"data.required", "", into(&d.Needed, names)},
		{"data.flatten", "", into(&d.Flatten, optionalBoolean)},
		{"data.new_columns", "warn", into(&d.Adopt, adopts)},
		{"data.zone", "", into(&d.Zone, zone)},
		{"data.where", "", into(&d.Where, expression)},
		{"data.derive", "", into(&d.Derive, derivedColumns)},
		{"data.warmup", "4096", into(&d.Warmup, whole(2, 65536, nil))},
		{"data.decimal", "", into(&d.Decimal, oneOf(".", ","))},
		{"data.date_order", "", into(&d.DateOrder, oneOf(DMY, MDY))},

		{"labels.input", "", into(&c.Labels.Input, topic)},
		{"labels.format", "", into(&c.Labels.Format, format)},
		{"labels.envelope", "", into(&c.Labels.Envelope, envelope)},
		{"labels.schema_file", "", into(&c.Labels.SchemaFile, text)},
		{"labels.message", "", into(&c.Labels.Message, text)},
		{"labels.id", "", into(&c.Labels.ID, text)},
		{"labels.time", "", into(&c.Labels.Time, text)},
		{"labels.where", "", into(&c.Labels.Where, expression)},
		{"labels.void", "", into(&c.Labels.Void, expression)},
		{"labels.wait", "", into(&c.Labels.Wait, duration(time.Millisecond, math.MaxInt64))},
		{"labels.default", "", into(&c.Labels.Default, labelValue)},
		{"labels.value", "", into(&c.Labels.Value, labelValue)},
		{"labels.max_waiting", Auto, into(&c.Labels.MaxWaiting, whole(1, 1e9, auto))},

		{"history.keys", Auto, c.History.storeKeys},
		{"history.half_lives", Auto, into(&c.History.HalfLives, halfLives)},
		{"history.max_keys", "5000000", into(&c.History.MaxKeys, whole(16, 1e9, nil))},
		{"history.topic", "", into(&c.History.Topic, topic)},

		{"kernels", Auto, kernelList},

		{"mkl.loss", Auto, into(&m.Loss, oneOf(Auto, Squared, Huber, Quantile, Poisson, Logistic, Hinge))},
		{"mkl.huber_threshold", "1.345", into(&m.Huber, positive(nil))},
		{"mkl.quantile", "0.5", into(&m.Quantile, quantile)},
		{"mkl.lambda", Auto, into(&m.Lambda, positive(auto))},
		{"mkl.norm", "1", into(&m.Norm, atLeastOne(words{"inf": inf}))},
		{"mkl.penalty", Group, into(&m.Penalty, oneOf(Group, Trace))},
		{"mkl.half_life", Auto, into(&m.HalfLife, atLeastOne(words{Auto: 0, "none": inf}))},
		{"mkl.batch", Auto, into(&m.Batch, whole(1, 65536, auto))},

		{"publish.every", "5s", into(&c.Publish.Every, duration(10*time.Millisecond, math.MaxInt64))},
		{"publish.history", "16", into(&c.Publish.History, whole(1, 256, nil))},
		{"publish.gate", "true", into(&c.Publish.Gate, boolean)},

		{"score.input", "", into(&c.Score.Input, topic)},
		{"score.output", "", into(&c.Score.Output, topic)},
		{"score.format", "", into(&c.Score.Format, format)},
		{"score.group", "", into(&c.Score.Group, text)},
		{"score.keep", "", into(&c.Score.Keep, names)},
		{"score.inline", "false", into(&c.Score.Inline, boolean)},
		{"score.explain", "false", into(&c.Score.Asks.Explain, boolean)},
		{"score.interval", "", into(&c.Score.Asks.Interval, probability)},
		{"score.threshold", "", into(&c.Score.Asks.Threshold, probability)},

		{"http.listen", "", into(&c.HTTP.Listen, listenAddress)},
		{"http.predict", "false", into(&c.HTTP.Predict, boolean)},
		{"http.token_file", "", into(&c.HTTP.TokenFile, text)},

		{"worker.dir", "", into(&c.Worker.Dir, text)},
	}
}

// kernelKeys lists the keys of one entry of kernels, each path after prefix.
func kernelKeys(prefix string, k *Kernel) []key {
	return []key{
		{prefix + "name", "", into(&k.Name, text)},
		{prefix + "type", "", into(&k.Type, oneOf(Gaussian, Laplacian, Matern, Polynomial, Linear))},
		{prefix + "columns", "", into(&k.Columns, someNames)},
		{prefix + "bandwidth", Auto, into(&k.Bandwidth, positive(words{Auto: 0}))},
		{prefix + "degree", "2", into(&k.Degree, whole(1, 10, nil))},
		{prefix + "nu", "1.5", into(&k.Nu, smoothness)},
		{prefix + "approx", Nystrom, into(&k.Approx, oneOf(Nystrom, RFF))},
		{prefix + "features", "256", into(&k.Features, whole(1, MaxFeatures, nil))},
		{prefix + "requires", "", into(&k.Requires, names)},
	}
}

// Secrets have a variable and a *_file key, but no key of their own.
const (
	passwordPath         = "kafka.sasl.password"
	registryPasswordPath = "kafka.registry.password"
	clientSecretPath     = "kafka.sasl.oauth.client_secret"
	tokenPath            = "http.token"
)

var secretPaths = []string{passwordPath, registryPasswordPath, clientSecretPath, tokenPath}

func isSecret(path string) bool { return slices.Contains(secretPaths, path) }
