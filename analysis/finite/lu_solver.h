// Solves square linear systems by LU decomposition with partial pivoting. Eigen's decompositions
// are slow to compile, so only lu_solver.cc instantiates this one. Immutable, so thread-safe.
#pragma once

#include <memory>

#include "analysis/numerics/linear_algebra.h"

namespace gradplay::finite {

class LuSolver {
 public:
  explicit LuSolver(const Matrix& matrix);

  // The solution is not finite if the matrix is singular.
  Vector solve(const Vector& right_side) const;
  bool has_positive_determinant() const;

 private:
  struct Decomposition;
  std::shared_ptr<const Decomposition> decomposition_;
};

}  // namespace gradplay::finite
