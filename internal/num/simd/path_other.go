//go:build purego || !(amd64 || arm64)

package simd

func supportedPaths() []path { return []path{goPath} }

func run(kernel, *operands) { panic("simd: this build has no assembly") }
