//go:build !purego

package simd

import "golang.org/x/sys/cpu"

const avx512Lanes = 16

// supportedPaths lists the paths that this CPU can run, fastest first.
func supportedPaths() []path {
	avx512, avx2 := path{"avx512", avx512Lanes}, path{"avx2", 8}
	switch {
	case !cpu.X86.HasAVX2 || !cpu.X86.HasFMA:
		return []path{goPath}
	case !cpu.X86.HasAVX512F:
		return []path{avx2, goPath}
	default:
		return []path{avx512, avx2, goPath}
	}
}

func run(k kernel, o *operands) {
	if active.lanes == avx512Lanes {
		runAVX512(k, o)
	} else {
		runAVX2(k, o)
	}
}
