// Package approx turns kernels into explicit features: maps φ with
// φ(x)·φ(x') ≈ k(x, x').
//
// A [Map] is φ(x) = Scale·Tᵀ(ψ(x) − Mean). The raw features ψ are kernel values
// at landmarks ([Nystrom]), sines and cosines ([Fourier]) or the inputs
// themselves ([Identity]), and cost O(d) a row. The whitening T costs O(d²), so a
// [Bank] folds it into the weights and never applies it to a row.
//
// Matrices are flat, row-major float32 slices, and a destination comes first and
// must not overlap a source. Maps and banks are safe for concurrent use as long
// as nobody changes their fields.
package approx
