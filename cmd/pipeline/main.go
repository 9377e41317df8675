// Command pipeline runs etastream: streaming multiple kernel learning on Kafka.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/config"
)

func main() { os.Exit(execute()) }

func execute() int {
	// The first signal drains. It also restores the default, so the second aborts.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	go paceCollector()
	started := false
	cmd, err := rootCommand(&started).ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", cmd.CommandPath(), err)
	if !started || errors.As(err, new(usageError)) {
		fmt.Fprintf(os.Stderr, "\nExamples:\n%s\n\nSee '%s --help'.\n", cmd.Example, cmd.CommandPath())
		return 2
	}
	if errors.As(err, new(*config.Error)) {
		return 2
	}
	return 1
}

// rootCommand sets started once a command line has been accepted.
func rootCommand(started *bool) *cobra.Command {
	root := &cobra.Command{
		Use:           "pipeline",
		Short:         "Streaming multiple kernel learning on Kafka",
		Example:       "  pipeline demo\n  pipeline fit rides.csv --label count --holdout 0.2 -o rides.model\n  pipeline run -c job.yaml",
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), setUpLog(cmd))
			*started = err == nil
			return err
		},
	}
	root.PersistentFlags().String("log-format", "text", "format of the log on standard error: text or json")
	root.AddCommand(
		demoCommand(),
		fitCommand(),
		predictCommand(),
		scoreCommand(),
		transformCommand(),
		kernelsCommand(),
		inspectCommand(),
		initCommand(),
		brokerCommand(),
		checkCommand(),
		produceCommand(),
		runCommand(),
		rollbackCommand(),
		resumeCommand(),
		resetCommand(),
		versionCommand(),
	)
	return root
}

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
