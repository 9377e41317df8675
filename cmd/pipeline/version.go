package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/codec/envelope"
	"github.com/etastream/etastream/internal/num/simd"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the build, the format version and the CPU path in use",
		Example: "  pipeline version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			version := "(unknown)"
			if info, ok := debug.ReadBuildInfo(); ok {
				version = info.Main.Version
			}
			_, err := fmt.Printf("etastream %s\nbuilt with %s for %s/%s\nformat %d\ncpu path %s\n",
				version, runtime.Version(), runtime.GOOS, runtime.GOARCH, envelope.Format, simd.Path())
			return err
		},
	}
}
