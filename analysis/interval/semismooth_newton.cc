#include "analysis/interval/semismooth_newton.h"

#include "analysis/numerics/decompositions.h"

namespace gradplay {
namespace {

constexpr int kMaxIterations = 40;
constexpr double kResidualTolerance = 1e-14;  // relative to the searched ranges; near rounding
constexpr double kRankTolerance = 1e-8;       // the square root of the rounding error

// The equations that apply at a point, in unknowns that are scaled to their ranges. An unknown that
// is pushed against a bound has an equation that sets it to the bound.
struct ActiveSystem {
  Matrix jacobian;
  Vector residual;
};

ActiveSystem linearize_active_system(const ComplementaritySystem& system, const IntervalBox& point,
                                     const Vector& scales) {
  const std::vector<Enclosure> values = system.values().evaluate(point);
  const std::vector<ComplementaritySystem::JacobianRow> rows = system.evaluate_jacobian(point);
  const int64_t size = scales.size();
  ActiveSystem result{Matrix::Zero(size, size), Vector(size)};
  for (int64_t i = 0; i < size; ++i) {
    for (const auto& [column, slope] : rows[i]) {
      result.jacobian(i, column) = slope.is_bounded() ? slope.midpoint() * scales[column] : 0;
    }
    const double value = values[i].is_defined() ? values[i].range.midpoint() : NAN;
    const double row_scale =
        std::max({result.jacobian.row(i).lpNorm<1>(), std::abs(value), kUnderflowBound});
    result.jacobian.row(i) /= row_scale;
    result.residual[i] = value / row_scale;
    const Interval bounds = system.unknowns()[i].bounds;
    const double target = point[i].low - result.residual[i] * scales[i];
    if (target <= bounds.low || target >= bounds.high) {
      result.jacobian.row(i).setZero();
      result.jacobian(i, i) = 1;
      result.residual[i] = (point[i].low - std::clamp(target, bounds.low, bounds.high)) / scales[i];
    }
  }
  return result;
}

int compute_nullity(const Matrix& matrix) {
  const LeastSquaresSolver solver(matrix, Vector::Ones(matrix.cols()), kRankTolerance);
  return static_cast<int>(solver.null_space().size());
}

}  // namespace

std::optional<LocalSolution> solve_locally(const ComplementaritySystem& system,
                                           const IntervalBox& start) {
  const std::vector<ComplementarityProblem::Unknown>& unknowns = system.unknowns();
  IntervalBox point;
  Vector scales(unknowns.size());
  std::vector<size_t> weight_indices;
  for (size_t i = 0; i < unknowns.size(); ++i) {
    point.emplace_back(start[i].midpoint());
    scales[i] = std::max(unknowns[i].range.width(), kUnderflowBound);
    if (unknowns[i].is_weight) weight_indices.push_back(i);
  }
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const auto [jacobian, residual] = linearize_active_system(system, point, scales);
    if (!residual.allFinite() || !jacobian.allFinite()) return std::nullopt;
    const Vector step = LeastSquaresSolver(jacobian, Vector::Ones(scales.size())).solve(residual);
    if (!step.allFinite()) return std::nullopt;
    for (size_t i = 0; i < unknowns.size(); ++i) {
      point[i] = std::clamp(point[i].low - step[i] * scales[i], unknowns[i].range.low,
                            unknowns[i].range.high);
    }
    if (compute_max_norm(residual) > kResidualTolerance) continue;
    const int weight_nullity =
        weight_indices.empty() ? 0 : compute_nullity(jacobian(Eigen::all, weight_indices));
    return LocalSolution{point, compute_nullity(jacobian) - weight_nullity};
  }
  return std::nullopt;
}

}  // namespace gradplay
