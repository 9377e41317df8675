package config

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"

	"github.com/etastream/etastream/internal/table"
)

// A validator checks what no single value shows: keys that are missing, and keys
// that contradict each other.
type validator struct {
	*Config
	*findings
	log *slog.Logger
}

func (v *validator) validate(need Need) {
	v.checkNeeds(need)
	v.checkTopics()
	v.checkSecurity(need)
	v.checkSchemas(need)
	v.checkTask()
	v.checkObjective()
	v.checkColumns()
	v.checkKernels()
	v.checkEvents()
	v.checkExpressions()
	v.needs("http.predict", v.HTTP.Predict, "http.listen")
}

func (v *validator) checkNeeds(need Need) {
	require := func(n Need, path, what string) {
		if need&n != 0 && v.lacks(path) {
			v.problem(path, "required: %s", what)
		}
	}
	for _, named := range []struct {
		need  Need
		paths []string
	}{
		{NeedKafka, []string{"kafka.models", "kafka.state", "kafka.rejects"}},
		{NeedScore, []string{"score.input", "score.output", "score.group"}},
	} {
		missing := slices.DeleteFunc(named.paths, func(p string) bool { return !v.lacks(p) })
		if len(missing) > 0 {
			require(named.need, "name", "the job's name, which gives "+strings.Join(missing, ", ")+" their defaults")
		}
	}
	if v.Remembers() && v.lacks("history.topic") || v.Score.Inline && v.lacks("score.output") {
		require(NeedInput, "name", "the job's name, which gives history.topic and score.output their defaults")
	}
	require(NeedKafka, "kafka.brokers", "the brokers' addresses, such as [127.0.0.1:9092]")
	require(NeedInput, "kafka.input", "the topic to learn from")
	require(NeedLabel, "data.label", "the column to predict")
}

// checkTopics keeps every topic that is written apart from all others. Those
// that are only read may be the same, to score the training stream or to find its labels in it.
func (v *validator) checkTopics() {
	type topic struct{ path, name string }
	const inputs = 2
	topics := []topic{
		{"kafka.input", v.Kafka.Input}, {"score.input", v.Score.Input},
		{"kafka.models", v.Kafka.Models}, {"kafka.state", v.Kafka.State},
		{"kafka.rejects", v.Kafka.Rejects}, {"score.output", v.Score.Output},
		{"labels.input", v.Labels.Input},
	}
	if v.Timed() {
		topics = append(topics, topic{"kafka.work", v.Kafka.Work})
	}
	if v.Remembers() {
		topics = append(topics, topic{"history.topic", v.History.Topic})
	}
	for i, a := range topics {
		for _, b := range topics[max(i+1, inputs):] {
			blamed, other := b, a
			if !v.has(b.path) {
				blamed, other = a, b
			}
			switch {
			case a.name == "":
			case a.name == b.name && b.path == "labels.input" && i < inputs && v.OneTopic():
			case a.name == b.name:
				v.problem(blamed.path, "%q is also %s; each needs a topic of its own", a.name, other.path)
			case strings.ReplaceAll(a.name, ".", "_") == strings.ReplaceAll(b.name, ".", "_"):
				v.problem(blamed.path, "%q collides with %s %q, since Kafka does not tell '.' from '_'", blamed.name, other.path, other.name)
			}
		}
	}
	if g := v.Score.Group; g != "" && g == v.Kafka.Group {
		v.problem("score.group", "%q is also kafka.group; scoring needs a consumer group of its own", g)
	}
}

func (v *validator) checkSecurity(need Need) {
	t, s := v.Kafka.TLS, v.Kafka.SASL
	if !t.Enabled && t != (TLS{}) {
		v.problem("kafka.tls.enabled", "is false, but other kafka.tls keys are set; remove it or them")
	}
	v.needs("kafka.tls.cert_file", t.CertFile != "", "kafka.tls.key_file")
	v.needs("kafka.tls.key_file", t.KeyFile != "", "kafka.tls.cert_file")
	v.needs("kafka.sasl.mechanism", s.Mechanism != "" && s.Mechanism != OAuthBearer && s.Mechanism != MSKIAM, "kafka.sasl.username")
	switch server, file := s.OAuth.TokenURL != "", s.OAuth.TokenFile != ""; {
	case s.Mechanism == OAuthBearer && server == file && !v.rejected["kafka.sasl.oauth.token_url"]:
		v.problem("kafka.sasl.mechanism", "oauthbearer needs one of kafka.sasl.oauth.token_url and kafka.sasl.oauth.token_file")
	case s.Mechanism != OAuthBearer && (server || file || len(s.OAuth.Extensions) > 0):
		v.problem("kafka.sasl.mechanism", "must be oauthbearer, since kafka.sasl.oauth is set")
	}
	v.needs("kafka.sasl.oauth.token_url", s.OAuth.TokenURL != "", "kafka.sasl.oauth.client_id")
	if k := v.Kafka; k.Replicas > 0 && k.MinInSync > k.Replicas {
		v.problem("kafka.min_insync_replicas", "is more than kafka.replicas, so nothing could be written")
	}
	v.needs("kafka.sasl.username", s.Username != "", "kafka.sasl.mechanism")
	v.needs("kafka.sasl.password_file", s.PasswordFile != "", "kafka.sasl.mechanism")
	if need&NeedKafka != 0 && s.Mechanism == Plain && !t.Enabled {
		v.log.Warn("SASL PLAIN without kafka.tls sends the password unencrypted")
	}
}

// checkTask reports each key that implies another task than the first that implies one.
func (v *validator) checkTask() {
	d, loss := v.Data, v.MKL.Loss
	var task, because string
	for _, sign := range []struct {
		holds            bool
		task, path, what string
	}{
		{d.Task != Auto, d.Task, "data.task", d.Task},
		{len(d.Labels) > 1, Regression, "data.label", "a list of several labels"},
		{v.Labels.IsDelay(), Regression, "labels.value", Delay},
		{d.Classes != nil, Classification, "data.classes", "a list of classes"},
		{v.has("data.class_weights"), Classification, "data.class_weights", "weighting classes"},
		{loss == Squared || loss == Huber || loss == Quantile || loss == Poisson, Regression, "mkl.loss", loss + " loss"},
		{loss == Logistic || loss == Hinge, Classification, "mkl.loss", loss + " loss"},
	} {
		if !sign.holds {
			continue
		}
		task = cmp.Or(task, sign.task)
		because = cmp.Or(because, sign.path)
		if sign.task != task {
			v.problem(sign.path, "%s is for %s, but %s makes this a %s", sign.what, sign.task, because, task)
		}
	}
	if loss == Hinge && len(d.Classes) > 2 {
		v.problem("mkl.loss", "hinge is for two classes, but data.classes has %d; use logistic", len(d.Classes))
	}
	v.needs("data.class_weights", d.ClassWeights != nil, "data.classes")
	if d.ClassWeights != nil && d.Classes != nil && len(d.ClassWeights) != len(d.Classes) {
		v.problem("data.class_weights", "want one weight for each of the %d classes, not %d", len(d.Classes), len(d.ClassWeights))
	}
}

func (v *validator) checkObjective() {
	if v.has("mkl.huber_threshold") && v.MKL.Loss != Huber && !v.rejected["mkl.loss"] {
		v.problem("mkl.huber_threshold", "needs mkl.loss: huber")
	}
	if v.has("mkl.quantile") && v.MKL.Loss != Quantile && !v.rejected["mkl.loss"] {
		v.problem("mkl.quantile", "needs mkl.loss: quantile")
	}
	if fallback := v.Labels.Default; v.MKL.Loss == Poisson && fallback.Kind == table.Number && fallback.Num < 0 {
		v.problem("labels.default", "poisson loss needs labels from 0 up")
	}
	if v.MKL.Loss != Quantile {
		v.MKL.Quantile = 0
	}
	if v.MKL.Penalty == Trace && v.MKL.Norm != 1 {
		v.problem("mkl.penalty", "trace needs mkl.norm: 1")
	}
}

// checkColumns gives each column one role, and makes sure that the columns
// which other keys treat as features can be features.
func (v *validator) checkColumns() {
	d := v.Data
	role := map[string]string{}
	assign := func(path string, columns ...string) {
		for _, c := range columns {
			if other, taken := role[c]; taken {
				v.problem(path, "column %q is also in %s", c, other)
			} else {
				role[c] = path
			}
		}
	}
	assign("data.label", d.Labels...)
	if d.Weight != "" {
		assign("data.weight", d.Weight)
	}
	assign("data.features", d.Features...)
	assign("data.ignore", d.Ignore...)

	features := func(path string, columns []string) {
		for _, c := range columns {
			if other, taken := role[c]; taken && other != "data.features" {
				v.problem(path, "column %q is not a feature, since it is in %s", c, other)
			} else if !taken && d.Features != nil && !d.UnderFeature(c) {
				v.problem(path, "column %q is not in data.features%s", c, didYouMean(closest(c, d.Features)))
			}
		}
	}
	kinds := map[string]string{}
	for i, columns := range [][]string{d.Categorical, d.Text, d.Numeric, d.Times} {
		path := []string{"data.categorical", "data.text", "data.numeric", "data.times"}[i]
		features(path, columns)
		for _, c := range columns {
			if other, taken := kinds[c]; taken {
				v.problem(path, "column %q is also in %s", c, other)
			}
			kinds[c] = path
		}
	}
	isLabelOrWeight := func(c string) bool { return role[c] == "data.label" || role[c] == "data.weight" }
	features("data.required", slices.DeleteFunc(slices.Clone(d.Needed), isLabelOrWeight))
	for i, k := range v.Kernels {
		features(kernelPath(i)+".columns", k.Columns)
	}
	if d.Adopt && d.Features != nil {
		v.problem("data.new_columns", "adopt has no effect while data.features lists the columns: use data.ignore instead")
	}
}
