// Package simd holds the hot loops: float32 matrix products, pairwise
// distances, and the exponentials and sinusoids of the feature maps.
//
// Each routine is specified by a plain Go twin, which also runs on CPUs without
// an assembly path and under the purego build tag. [Path] names the code in use.
//
// These rules hold throughout:
//
//   - The destination comes first. Any shape and stride will do, and an empty
//     destination is a no-op. Mismatched shapes, or Data too short for its shape,
//     are the caller's bug and panic.
//   - Only the rows given are read or written, never the gaps between them.
//   - Apart from [New], [Matrix.Transposed] and the writing of a [Program], nothing
//     allocates, and no argument escapes to the heap.
//   - All work is done on the calling goroutine.
//   - An elementwise destination may be the source itself. Otherwise a
//     destination must not overlap a source.
//   - On one path, a row of the result has the same bits wherever it stands in
//     the matrix and whatever rows accompany it, so batching never changes a
//     prediction. Different paths round differently.
package simd
