#include "analysis/numerics/lu_solvers.h"

#include <Eigen/LU>
#include <Eigen/SparseCore>
#include <Eigen/SparseLU>

namespace gradplay {

Matrix solve_dense_system(const Matrix& a, const Matrix& b) {
  const Eigen::PartialPivLU<Eigen::MatrixXd> decomposition(a);
  const Eigen::MatrixXd solution = decomposition.solve(Eigen::MatrixXd(b));
  return solution;
}

std::optional<Matrix> solve_sparse_system(const std::vector<MatrixBlock>& blocks, const Matrix& b) {
  std::vector<Eigen::Triplet<double>> triplets;
  for (const auto& [first_row, first_column, elements] : blocks) {
    if (!elements.allFinite()) return std::nullopt;
    for (int64_t i = 0; i < elements.rows(); ++i) {
      for (int64_t j = 0; j < elements.cols(); ++j) {
        if (elements(i, j) == 0) continue;
        triplets.emplace_back(first_row + i, first_column + j, elements(i, j));
      }
    }
  }
  Eigen::SparseMatrix<double> a(b.rows(), b.rows());
  a.setFromTriplets(triplets.begin(), triplets.end());
  const Eigen::SparseLU<Eigen::SparseMatrix<double>> decomposition(a);
  if (decomposition.info() != Eigen::Success) return std::nullopt;
  const Eigen::MatrixXd solution = decomposition.solve(Eigen::MatrixXd(b));
  return solution.allFinite() ? std::optional<Matrix>(solution) : std::nullopt;
}

}  // namespace gradplay
