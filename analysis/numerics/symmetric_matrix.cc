#include "analysis/numerics/symmetric_matrix.h"

#include <Eigen/Eigenvalues>

namespace gradplay {
namespace {

LeastEigenpair solve_least_eigenpair(const Eigen::MatrixXd& symmetric, int options) {
  if (symmetric.rows() == 0) return {INFINITY};
  if (!symmetric.allFinite()) return {};
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(symmetric, options);
  if (solver.info() != Eigen::Success) return {};
  LeastEigenpair eigenpair{solver.eigenvalues()[0]};
  if (options == Eigen::ComputeEigenvectors) eigenpair.direction = solver.eigenvectors().col(0);
  return eigenpair;
}

}  // namespace

double compute_least_eigenvalue(const Matrix& symmetric) {
  return solve_least_eigenpair(symmetric, Eigen::EigenvaluesOnly).value;
}

LeastEigenpair compute_least_scaled_eigenpair(const Matrix& symmetric) {
  const Matrix magnitudes = symmetric.cwiseAbs();
  Vector scales(symmetric.rows());
  for (int64_t i = 0; i < scales.size(); ++i) {
    double unit = magnitudes(i, i);
    // A row with a zero diagonal element is scaled so that its largest element is about 1.
    for (int64_t j = 0; j < scales.size() && magnitudes(i, i) == 0; ++j) {
      const double element = magnitudes(i, j);
      if (element > 0) {
        unit = std::max(unit, element * (element / std::max(magnitudes(j, j), element)));
      }
    }
    scales[i] = unit > 0 ? 1 / std::sqrt(unit) : 1;
  }
  LeastEigenpair eigenpair = solve_least_eigenpair(
      scales.asDiagonal() * symmetric * scales.asDiagonal(), Eigen::ComputeEigenvectors);
  if (eigenpair.direction.size() > 0) eigenpair.direction.array() *= scales.array();
  return eigenpair;
}

double compute_spectral_norm(const Matrix& a) {
  const double scale = compute_max_norm(to_flat_vector(a));
  if (a.size() == 0 || scale == 0) return 0;
  const Matrix scaled = a / scale;
  return scale * std::sqrt(-compute_least_eigenvalue(-scaled.transpose() * scaled));
}

Matrix orthonormalize_columns(Matrix basis) {
  for (int64_t j = 0; j < basis.cols(); ++j) {
    for (int64_t k = 0; k < j; ++k) basis.col(j) -= basis.col(k).dot(basis.col(j)) * basis.col(k);
    basis.col(j).normalize();
  }
  return basis;
}

}  // namespace gradplay
