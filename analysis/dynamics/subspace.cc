#include "analysis/dynamics/subspace.h"

#include <Eigen/QR>

namespace gradplay {

SubspaceBases split_space(const Matrix& rows, double threshold) {
  const int64_t size = rows.cols();
  if (rows.rows() == 0 || size == 0) return {Matrix(size, 0), Matrix::Identity(size, size)};
  const Eigen::ColPivHouseholderQR<Eigen::MatrixXd> decomposition(rows.transpose());
  const int64_t rank = (decomposition.matrixQR().diagonal().array().abs() > threshold).count();
  if (rank == size) return {Matrix::Identity(size, size), Matrix(size, 0)};
  const Eigen::MatrixXd q = decomposition.householderQ();
  return {q.leftCols(rank), q.rightCols(size - rank)};
}

Vector solve_minimum_norm(const Matrix& a, const Vector& b, double threshold) {
  const Matrix row_space = split_space(a, threshold).span;
  if (row_space.cols() == 0) return Vector::Zero(a.cols());
  const Eigen::ColPivHouseholderQR<Eigen::MatrixXd> decomposition(a * row_space);
  return row_space * decomposition.solve(b);
}

Matrix stack_rows(const Matrix& top, const Matrix& bottom) {
  Matrix result(top.rows() + bottom.rows(), top.cols());
  result.topRows(top.rows()) = top;
  result.bottomRows(bottom.rows()) = bottom;
  return result;
}

}  // namespace gradplay
