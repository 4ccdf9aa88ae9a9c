#include "analysis/finite/lu_solver.h"

#include <Eigen/LU>

namespace gradplay::finite {

struct LuSolver::Decomposition {
  explicit Decomposition(const Matrix& matrix) : lu(matrix) {}
  Eigen::PartialPivLU<Matrix> lu;
};

LuSolver::LuSolver(const Matrix& matrix)
    : decomposition_(std::make_shared<Decomposition>(matrix)) {}

Vector LuSolver::solve(const Vector& right_side) const {
  return decomposition_->lu.solve(right_side);
}

// Counts signs, because the determinant of a large matrix overflows or underflows.
bool LuSolver::has_positive_determinant() const {
  const auto& lu = decomposition_->lu;
  const bool is_even = (lu.matrixLU().diagonal().array() < 0).count() % 2 == 0;
  return is_even == (lu.permutationP().determinant() > 0);
}

}  // namespace gradplay::finite
