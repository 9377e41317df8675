package simd

// Path names the code in use: "avx512", "avx2", "neon" or "go".
func Path() string { return "go" }
