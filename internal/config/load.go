package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"
)

// Need is a set of keys that a command cannot do without.
type Need int

// What a command may need.
const (
	NeedLabel Need = 1 << iota // data.label
	NeedKafka                  // kafka.brokers, and name or the job's three topics
	NeedInput                  // kafka.input
	NeedScore                  // name, or score.input, score.output and score.group
)

// Options are what a command adds to the file and the environment.
type Options struct {
	LabelFile string // of fit --labels
	Need      Need
	Log       *slog.Logger // gets overrides and warnings; nil discards them

	Label, Task string   // --label and --task, which overrule data.label and data.task
	Ignore      []string // --ignore, which adds to data.ignore

	Flags map[string]Flag // others that overrule a key, by its path

	NoEnvironment bool // disregard the ETASTREAM_* variables
}

// Flag is a command-line flag with its value, which counts unless it is empty.
type Flag struct{ Name, Value string }

// maxFileSize stops a data file given by mistake from being read whole.
const maxFileSize = 32 << 20

// Load reads the config at path, or with an empty path only the defaults, the
// environment and o. It opens no file that the config names. Any error is an *Error.
func Load(path string, o Options) (*Config, error) {
	if path == "" {
		return Parse("config", nil, o)
	}
	data, err := readFile(path)
	if err != nil {
		if pe, ok := errors.AsType[*fs.PathError](err); ok {
			err = pe.Err
		}
		return nil, &Error{[]Problem{{Source: path, Cause: "cannot read the config: " + err.Error()}}}
	}
	return Parse(path, data, o)
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("larger than %d MiB", maxFileSize>>20)
	}
	return data, err
}

// Parse is Load for a config in memory; name stands for the file in problems.
func Parse(name string, data []byte, o Options) (*Config, error) {
	l := newLoader(name, o.Log)
	if root, ok := l.tree.document(data); ok {
		l.read(root, o)
		l.fillDefaults()
		v := validator{l.Config, l.findings, l.log}
		v.validate(o.Need)
	}
	if len(l.problems) == 0 {
		return l.Config, nil
	}
	slices.SortStableFunc(l.problems, func(a, b Problem) int { return a.Line - b.Line })
	return nil, &Error{l.problems}
}

// A loader builds a Config from the file's tree, the environment and the flags.
type loader struct {
	*Config
	*findings
	tree *parser
	log  *slog.Logger
}

func newLoader(name string, log *slog.Logger) *loader {
	f := newFindings(name)
	return &loader{Config: new(Config), findings: f, tree: newParser(f), log: cmp.Or(log, slog.New(slog.DiscardHandler))}
}

// read has viper lay the flags over the environment over the file, and stores
// the outcome. viper sees the table's paths only: it lower-cases map keys and
// splits them at dots, so no name of the user's may become one.
func (l *loader) read(root *yaml.Node, o Options) {
	keys := jobKeys(l.Config)
	file := map[string]any{}
	if root != nil {
		l.tree.collect(file, root, "", keys)
	}
	v := viper.New()
	_ = v.MergeConfigMap(file) // never fails
	if !o.NoEnvironment {
		l.bindEnv(v, keys)
	}
	flags := map[string]Flag{"data.label": {"--label", o.Label}, "data.task": {"--task", o.Task}}
	maps.Copy(flags, o.Flags)
	for path, flag := range flags {
		if flag.Value != "" {
			v.Set(path, value{literal(flag.Value), origin{source: flag.Name}})
		}
	}
	for _, k := range keys {
		l.store(k, v.Get(k.path))
	}
	if list, ok := v.Get("kernels").(value); ok && l.has("kernels") && list.Kind == yaml.SequenceNode {
		l.readKernels(list.Content)
	}
	l.Labels.File = o.LabelFile
	for _, column := range o.Ignore {
		if !slices.Contains(l.Data.Ignore, column) {
			l.Data.Ignore = append(l.Data.Ignore, column)
			l.given["data.ignore"] = cmp.Or(l.given["data.ignore"], origin{source: "--ignore"})
		}
	}
}

// store sets a key to its default, and then to setting: nil, a value, or the
// string in the key's variable.
func (l *loader) store(k key, setting any) {
	if k.def != "" {
		if err := k.store(value{Node: literal(k.def)}); err != nil {
			panic(fmt.Sprintf("config: default of %s: %v", k.path, err))
		}
	}
	if s, ok := setting.(string); ok {
		setting = value{&yaml.Node{Kind: yaml.ScalarNode, Value: s}, origin{source: envName(k.path)}}
	}
	v, ok := setting.(value)
	if !ok {
		return
	}
	if isTagged(v.Node) {
		l.reject(v.origin, k.path, "YAML tags are not supported; quote a value that starts with !")
		return
	}
	err := k.store(v)
	if entry, ok := errors.AsType[entryError](err); ok {
		l.rejected[k.path] = true
		l.report(origin{v.source, entry.line}, k.path+"."+entry.name, entry.Error())
	} else if err != nil {
		l.reject(v.origin, k.path, err.Error())
	} else {
		l.given[k.path] = v.origin
	}
}

// fillDefaults sets the defaults that depend on other keys.
func (l *loader) fillDefaults() {
	k, s := &l.Kafka, &l.Score
	if l.Name != "" {
		for suffix, field := range map[string]*string{
			"": &k.Group, ".models": &k.Models, ".state": &k.State, ".rejects": &k.Rejects, ".history": &l.History.Topic,
			".work": &k.Work, ".requests": &s.Input, ".scores": &s.Output, ".score": &s.Group,
		} {
			*field = cmp.Or(*field, l.Name+suffix)
		}
	}
	k.Group = cmp.Or(k.Group, k.State)
	if k.State != "" {
		k.Work = cmp.Or(k.Work, k.State+".work")
	}
	k.Schemas.Registry.URL = strings.TrimSuffix(k.Schemas.Registry.URL, "/")
	l.Labels.Format = cmp.Or(l.Labels.Format, k.Format)
	if l.Worker.Dir != "" { // so that either limit takes some gigabytes
		l.Labels.MaxWaiting = cmp.Or(l.Labels.MaxWaiting, 100_000_000)
	}
	l.Labels.MaxWaiting = cmp.Or(l.Labels.MaxWaiting, 10_000_000)
	l.Labels.ID = cmp.Or(l.Labels.ID, l.Data.ID)
	if !l.has("labels.envelope") {
		l.Labels.Envelope = k.Envelope
	}
	s.Format = cmp.Or(s.Format, k.Format)
	if !l.has("kafka.tls.enabled") {
		k.TLS.Enabled = k.TLS != TLS{}
	}
}
