package main

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages"
)

func initCommand() *cobra.Command {
	var f configFlags
	cmd := &cobra.Command{
		Use:     "init FILE --label COL",
		Short:   "Print a config that fits a file",
		Example: "  pipeline init rides.csv --label count > job.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := f.load(config.NeedLabel)
			if err != nil {
				return err
			}
			fields, classes, err := stages.Describe(cmd.Context(), cfg, dataFile(args[0]), slog.Default())
			if err != nil {
				return err
			}
			_, err = fmt.Print(starterConfig(jobName(args[0]), &cfg.Data, fields, classes))
			return err
		},
	}
	f.data(cmd)
	require(cmd, "label")
	return cmd
}

var notInTopics = regexp.MustCompile(`[^a-z0-9_-]+`)

func jobName(path string) string {
	stem := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if name := strings.Trim(notInTopics.ReplaceAllString(strings.ToLower(stem), "-"), "-"); name != "" {
		return name
	}
	return "job"
}

var plainWord = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

// scalar quotes whatever YAML might read as something other than the same text.
func scalar(s string) string {
	switch strings.ToLower(s) {
	case "true", "false", "null", "yes", "no", "on", "off", "y", "n":
	default:
		if plainWord.MatchString(s) {
			return s
		}
	}
	return strconv.Quote(s)
}

func list(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = scalar(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func starterConfig(name string, data *config.Data, fields []schemas.Field, classes []string) string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line("name: %s  # models go to the topic %s.models", scalar(name), name)
	line("kafka:\n  brokers: [127.0.0.1:9092]\n  input: %s", scalar(name))
	line("data:\n  label: %s", scalar(data.Labels[0]))
	switch len(classes) {
	case 0:
		line("  task: regression")
	case 1:
		line("  task: classification  # the file shows only the class %s", strconv.Quote(classes[0]))
	case 2:
		line("  task: classification\n  classes: %s  # the second is the positive one", list(classes))
	default:
		line("  task: classification\n  classes: %s  # rows of any other class are rejected", list(classes))
	}
	if data.Decimal != "" {
		line("  decimal: %q", data.Decimal)
	}
	if data.DateOrder != "" {
		line("  date_order: %s", data.DateOrder)
	}
	byKind := map[schemas.Kind][]string{}
	line("  features:  # remove ids, and anything not known at prediction time")
	for _, f := range fields {
		line("    - %s  # %s", scalar(f.Name), f.Kind)
		byKind[f.Kind] = append(byKind[f.Kind], f.Name)
	}
	if names := byKind[schemas.Category]; names != nil {
		line("  categorical: %s", list(names))
	}
	if names := byKind[schemas.Text]; names != nil {
		line("  text: %s", list(names))
	}
	line("kernels: auto  # chosen from the first rows; list them to choose yourself")
	line("publish:\n  every: 5s")
	return b.String()
}
