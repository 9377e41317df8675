package config

import (
	"cmp"
	"slices"
	"strings"
)

// validate checks what no single value shows: keys that are missing, and keys
// that contradict each other.
func (l *loader) validate(need Need) {
	l.checkNeeds(need)
	l.checkTopics()
	l.checkSecurity(need)
	l.checkSchemas(need)
	l.checkTask()
	l.checkObjective()
	l.checkColumns()
	l.checkKernels()
	l.checkEvents()
	l.needs("http.predict", l.HTTP.Predict, "http.listen")
}

// lacks reports whether the user made no attempt to set a key.
func (l *loader) lacks(path string) bool { return !l.has(path) && !l.rejected[path] }

// needs reports path if it is in use without the other key.
func (l *loader) needs(path string, inUse bool, other string) {
	if inUse && l.lacks(other) {
		l.problem(path, "needs %s", other)
	}
}

func (l *loader) checkNeeds(need Need) {
	require := func(n Need, path, what string) {
		if need&n != 0 && l.lacks(path) {
			l.problem(path, "required: %s", what)
		}
	}
	for _, named := range []struct {
		need  Need
		paths []string
	}{
		{NeedKafka, []string{"kafka.models", "kafka.state", "kafka.rejects"}},
		{NeedScore, []string{"score.input", "score.output", "score.group"}},
	} {
		missing := slices.DeleteFunc(named.paths, func(p string) bool { return !l.lacks(p) })
		if len(missing) > 0 {
			require(named.need, "name", "the job's name, which gives "+strings.Join(missing, ", ")+" their defaults")
		}
	}
	if l.Remembers() && l.lacks("history.topic") || l.Score.Inline && l.lacks("score.output") {
		require(NeedInput, "name", "the job's name, which gives history.topic and score.output their defaults")
	}
	require(NeedKafka, "kafka.brokers", "the brokers' addresses, such as [127.0.0.1:9092]")
	require(NeedInput, "kafka.input", "the topic to learn from")
	require(NeedLabel, "data.label", "the column to predict")
}

// checkTopics keeps every topic that is written apart from all others. The two
// that are only read may be the same, to score the training stream.
func (l *loader) checkTopics() {
	type topic struct{ path, name string }
	const inputs = 2
	topics := []topic{
		{"kafka.input", l.Kafka.Input}, {"score.input", l.Score.Input},
		{"kafka.models", l.Kafka.Models}, {"kafka.state", l.Kafka.State},
		{"kafka.rejects", l.Kafka.Rejects}, {"score.output", l.Score.Output},
		{"labels.input", l.Labels.Input},
	}
	if l.Remembers() {
		topics = append(topics, topic{"history.topic", l.History.Topic})
	}
	for i, a := range topics {
		for _, b := range topics[max(i+1, inputs):] {
			blamed, other := b, a
			if !l.has(b.path) {
				blamed, other = a, b
			}
			switch {
			case a.name == "":
			case a.name == b.name:
				l.problem(blamed.path, "%q is also %s; each needs a topic of its own", a.name, other.path)
			case strings.ReplaceAll(a.name, ".", "_") == strings.ReplaceAll(b.name, ".", "_"):
				l.problem(blamed.path, "%q collides with %s %q, since Kafka does not tell '.' from '_'", blamed.name, other.path, other.name)
			}
		}
	}
	if g := l.Score.Group; g != "" && g == l.Kafka.Group {
		l.problem("score.group", "%q is also kafka.group; scoring needs a consumer group of its own", g)
	}
}

func (l *loader) checkSecurity(need Need) {
	t, s := l.Kafka.TLS, l.Kafka.SASL
	if !t.Enabled && t != (TLS{}) {
		l.problem("kafka.tls.enabled", "is false, but other kafka.tls keys are set; remove it or them")
	}
	l.needs("kafka.tls.cert_file", t.CertFile != "", "kafka.tls.key_file")
	l.needs("kafka.tls.key_file", t.KeyFile != "", "kafka.tls.cert_file")
	l.needs("kafka.sasl.mechanism", s.Mechanism != "" && s.Mechanism != OAuthBearer && s.Mechanism != MSKIAM, "kafka.sasl.username")
	switch server, file := s.OAuth.TokenURL != "", s.OAuth.TokenFile != ""; {
	case s.Mechanism == OAuthBearer && server == file && !l.rejected["kafka.sasl.oauth.token_url"]:
		l.problem("kafka.sasl.mechanism", "oauthbearer needs one of kafka.sasl.oauth.token_url and kafka.sasl.oauth.token_file")
	case s.Mechanism != OAuthBearer && (server || file):
		l.problem("kafka.sasl.mechanism", "must be oauthbearer, since kafka.sasl.oauth is set")
	}
	l.needs("kafka.sasl.oauth.token_url", s.OAuth.TokenURL != "", "kafka.sasl.oauth.client_id")
	if k := l.Kafka; k.Replicas > 0 && k.MinInSync > k.Replicas {
		l.problem("kafka.min_insync_replicas", "is more than kafka.replicas, so nothing could be written")
	}
	l.needs("kafka.sasl.username", s.Username != "", "kafka.sasl.mechanism")
	l.needs("kafka.sasl.password_file", s.PasswordFile != "", "kafka.sasl.mechanism")
	if need&NeedKafka != 0 && s.Mechanism == Plain && !t.Enabled {
		l.log.Warn("SASL PLAIN without kafka.tls sends the password unencrypted")
	}
}

// checkTask reports each key that implies another task than the first that implies one.
func (l *loader) checkTask() {
	d, loss := l.Data, l.MKL.Loss
	var task, because string
	for _, sign := range []struct {
		holds            bool
		task, path, what string
	}{
		{d.Task != Auto, d.Task, "data.task", d.Task},
		{len(d.Labels) > 1, Regression, "data.label", "a list of several labels"},
		{d.Classes != nil, Classification, "data.classes", "a list of classes"},
		{l.has("data.class_weights"), Classification, "data.class_weights", "weighting classes"},
		{loss == Squared || loss == Huber, Regression, "mkl.loss", loss + " loss"},
		{loss == Logistic || loss == Hinge, Classification, "mkl.loss", loss + " loss"},
	} {
		if !sign.holds {
			continue
		}
		task, because = cmp.Or(task, sign.task), cmp.Or(because, sign.path)
		if sign.task != task {
			l.problem(sign.path, "%s is for %s, but %s makes this a %s", sign.what, sign.task, because, task)
		}
	}
	if loss == Hinge && len(d.Classes) > 2 {
		l.problem("mkl.loss", "hinge is for two classes, but data.classes has %d; use logistic", len(d.Classes))
	}
	l.needs("data.class_weights", d.ClassWeights != nil, "data.classes")
	if d.ClassWeights != nil && d.Classes != nil && len(d.ClassWeights) != len(d.Classes) {
		l.problem("data.class_weights", "want one weight for each of the %d classes, not %d", len(d.Classes), len(d.ClassWeights))
	}
}

func (l *loader) checkObjective() {
	if l.has("mkl.huber_threshold") && l.MKL.Loss != Huber && !l.rejected["mkl.loss"] {
		l.problem("mkl.huber_threshold", "needs mkl.loss: huber")
	}
	if l.MKL.Penalty == Trace && l.MKL.Norm != 1 {
		l.problem("mkl.penalty", "trace needs mkl.norm: 1")
	}
}

// checkColumns gives each column one role, and makes sure that the columns
// which other keys treat as features can be features.
func (l *loader) checkColumns() {
	d := l.Data
	role := map[string]string{}
	assign := func(path string, columns ...string) {
		for _, c := range columns {
			if other, taken := role[c]; taken {
				l.problem(path, "column %q is also in %s", c, other)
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
				l.problem(path, "column %q is not a feature, since it is in %s", c, other)
			} else if !taken && d.Features != nil && !d.UnderFeature(c) {
				l.problem(path, "column %q is not in data.features%s", c, didYouMean(closest(c, d.Features)))
			}
		}
	}
	kinds := map[string]string{}
	for i, columns := range [][]string{d.Categorical, d.Text, d.Numeric, d.Times} {
		path := []string{"data.categorical", "data.text", "data.numeric", "data.times"}[i]
		features(path, columns)
		for _, c := range columns {
			if other, taken := kinds[c]; taken {
				l.problem(path, "column %q is also in %s", c, other)
			}
			kinds[c] = path
		}
	}
	features("data.required", slices.DeleteFunc(slices.Clone(d.Needed), func(c string) bool { return role[c] == "data.label" || role[c] == "data.weight" }))
	for i, k := range l.Kernels {
		features(kernelPath(i)+".columns", k.Columns)
	}
	if d.Adopt && d.Features != nil {
		l.problem("data.new_columns", "adopt has no effect while data.features lists the columns: use data.ignore instead")
	}
}
