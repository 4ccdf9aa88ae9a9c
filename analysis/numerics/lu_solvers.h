// LU solvers for square systems. lu_solvers.cc is the only source that instantiates them.
#pragma once

#include <optional>
#include <vector>

#include "analysis/numerics/linear_algebra.h"

namespace gradplay {

// Solves a x = b with partial pivoting. The result is not finite if `a` is singular.
Matrix solve_dense_system(const Matrix& a, const Matrix& b);

// A dense block of a sparse matrix. Overlapping blocks are summed.
struct MatrixBlock {
  int64_t first_row, first_column;
  Matrix elements;
};

// Solves a x = b, where `a` consists of `blocks`. Returns nullopt if `a` is singular.
std::optional<Matrix> solve_sparse_system(const std::vector<MatrixBlock>& blocks, const Matrix& b);

}  // namespace gradplay
