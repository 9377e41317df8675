// Package mkl solves multiple kernel learning as a group Lasso in the primal:
//
//	min over v, b:  mean_i loss(y_i, b + Σ_j v_j·φ_j(x_i)) + (λ/2)·Ω(v)²
//
// It knows no kernel function. Rows reach it as a [Batch], which can score weight
// vectors and sum gradients. [Step] learns from a stream of batches, [Solver.Certify]
// bounds the distance to the optimum, and [Solver.Minimize] closes it. [Exact]
// solves small problems in the dual instead, given their kernel matrices.
//
// Weights are flat float32 slices with one row per output. A row holds the
// groups' weights in order, and then the intercept. Nothing here is safe for
// concurrent use, except that solvers may share a [Problem] and a [Metric].
package mkl
