//go:build !purego

package simd

// supportedPaths lists the paths that this CPU can run, fastest first. Go
// requires NEON of every arm64 CPU.
func supportedPaths() []path { return []path{{"neon", 4}, goPath} }

func run(k kernel, o *operands) { runNEON(k, o) }
