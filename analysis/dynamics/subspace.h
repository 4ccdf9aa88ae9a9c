// Rank-revealing operations with an absolute threshold, for matrices whose elements are scaled to
// order 1.
#pragma once

#include "analysis/numerics/linear_algebra.h"

namespace gradplay {

// Orthonormal bases, by column, of the span of some vectors and of its orthogonal complement.
struct SubspaceBases {
  Matrix span, complement;
};

// Splits the space by the span of the rows of `rows`. Components below `threshold` count as 0.
SubspaceBases split_space(const Matrix& rows, double threshold);

// Returns the least-squares solution of a x = b with the smallest norm. Singular values below
// `threshold` count as 0.
Vector solve_minimum_norm(const Matrix& a, const Vector& b, double threshold);

Matrix stack_rows(const Matrix& top, const Matrix& bottom);

}  // namespace gradplay
