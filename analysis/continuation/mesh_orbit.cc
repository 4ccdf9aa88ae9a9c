#include "analysis/continuation/mesh_orbit.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/numerics/lu_solvers.h"

namespace gradplay {
namespace {

// 0, and the abscissae of the Radau IIA method of order 9.
constexpr std::array<double, kStageCount + 1> kAbscissae = {
    0, 0.05710419611451768, 0.2768430136381238, 0.5835904323689168, 0.8602401356562195, 1};

// Returns the product of x - kAbscissae[k] over all k except `skipped_index`.
double multiply_differences(double x, int64_t skipped_index) {
  double product = 1;
  for (int64_t k = 0; k <= kStageCount; ++k) product *= k == skipped_index ? 1 : x - kAbscissae[k];
  return product;
}

Matrix build_differentiation_matrix() {
  Matrix matrix = Matrix::Zero(kStageCount + 1, kStageCount + 1);
  for (int64_t j = 0; j <= kStageCount; ++j) {
    for (int64_t k = 0; k <= kStageCount; ++k) {
      if (k == j) continue;
      matrix(j, k) = multiply_differences(kAbscissae[j], j) /
                     multiply_differences(kAbscissae[k], k) / (kAbscissae[j] - kAbscissae[k]);
      matrix(j, j) -= matrix(j, k);
    }
  }
  return matrix;
}

}  // namespace

const Matrix& get_differentiation_matrix() {
  static const Matrix kMatrix = build_differentiation_matrix();
  return kMatrix;
}

const Vector& get_quadrature_weights() {
  static const Vector kWeights =
      solve_dense_system(get_differentiation_matrix().bottomRightCorner(kStageCount, kStageCount),
                         Matrix::Identity(kStageCount, kStageCount))
          .row(kStageCount - 1);
  return kWeights;
}

Matrix MeshOrbit::get_interval_values(int64_t index) const {
  if (index > 0) return nodes.middleRows(index * kStageCount - 1, kStageCount + 1);
  Matrix values(kStageCount + 1, nodes.cols());
  values << nodes.bottomRows(1) - winding.transpose(), nodes.topRows(kStageCount);
  return values;
}

Vector MeshOrbit::evaluate(double phase) const {
  const double revolution_count = std::floor(phase);
  phase -= revolution_count;
  const int64_t index = std::ranges::upper_bound(mesh, phase) - mesh.begin() - 1;
  const double x = (phase - mesh[index]) / get_interval_length(index);
  const Matrix values = get_interval_values(index);
  Vector value = revolution_count * winding;
  for (int64_t k = 0; k <= kStageCount; ++k) {
    value += multiply_differences(x, k) / multiply_differences(kAbscissae[k], k) * values.row(k);
  }
  return value;
}

Vector MeshOrbit::compute_amplitudes() const {
  return nodes.colwise().maxCoeff() - nodes.colwise().minCoeff();
}

void MeshOrbit::sample_curve(std::vector<double> new_mesh,
                             const std::function<Vector(double phase)>& curve) {
  mesh = std::move(new_mesh);
  nodes.resize(interval_count() * kStageCount, winding.size());
  for (int64_t row = 0; row < nodes.rows(); ++row) {
    const int64_t index = row / kStageCount;
    nodes.row(row) =
        curve(std::lerp(mesh[index], mesh[index + 1], kAbscissae[row % kStageCount + 1]));
  }
}

MeshOrbit MeshOrbit::resample(std::vector<double> new_mesh) const {
  MeshOrbit orbit = *this;
  orbit.sample_curve(std::move(new_mesh), [this](double phase) { return evaluate(phase); });
  return orbit;
}

Vector MeshOrbit::to_position() const {
  return append_values(to_flat_vector(nodes), {std::log(period), param});
}

MeshOrbit MeshOrbit::with_position(const Vector& position) const {
  return {mesh, to_matrix(nodes.rows(), nodes.cols(), as_span(position)), winding,
          std::exp(position[nodes.size()]), position[nodes.size() + 1]};
}

std::vector<double> equidistribute_mesh(const std::vector<double>& mesh,
                                        const Vector& subdivisions) {
  const double total = subdivisions.sum();
  const auto interval_count = static_cast<int64_t>(std::ceil(total));
  std::vector<double> new_mesh = {0};
  int64_t index = 0;
  double cumulative_sum = 0;
  for (int64_t k = 1; k < interval_count; ++k) {
    const double target = total * k / interval_count;
    while (cumulative_sum + subdivisions[index] < target) cumulative_sum += subdivisions[index++];
    new_mesh.push_back(
        std::lerp(mesh[index], mesh[index + 1], (target - cumulative_sum) / subdivisions[index]));
  }
  new_mesh.push_back(1);
  return new_mesh;
}

}  // namespace gradplay
