#include "analysis/equilibria/nash_tests.h"

#include <algorithm>

#include "analysis/equilibria/nash_point.h"
#include "analysis/numerics/decompositions.h"
#include "analysis/numerics/eigenvalue_bounds.h"

namespace gradplay {
namespace {

using BlockGeometry = ConstraintGeometry::BlockGeometry;

// Limits the distance, in box widths, between a listed point and the point that its verdict is for.
constexpr double kMaxUncertainty = 1e-7;
constexpr double kGainErrorFactor = 10;  // the error bound of the gradient is of first order

// Returns the indices of the chart coordinates of `model` that belong to `block`.
std::vector<size_t> get_chart_indices(const LocalLinearization& model, const BlockGeometry& block) {
  std::vector<size_t> chart_indices;
  const std::vector<size_t>& coordinates = model.residual.chart.coordinates;
  for (size_t k = 0; k < coordinates.size(); ++k) {
    const size_t i = coordinates[k];
    if (i >= block.begin && i < block.end) {
      chart_indices.push_back(k);
    }
  }
  return chart_indices;
}

Spectrum compute_curvatures(const LocalLinearization& model,
                            const std::vector<size_t>& chart_indices) {
  return compute_spectrum(-model.jacobian(chart_indices, chart_indices),
                          model.jacobian_error(chart_indices, chart_indices));
}

// Passes if all eigenvalues are positive, fails if one is negative, and is otherwise undecided.
TestResult test_positive_definite(const Spectrum& spectrum, std::string metric_name) {
  if (spectrum.values.empty()) return {true, "every deviation increases the cost to first order"};
  TestResult test_result{std::nullopt, std::move(metric_name), spectrum.values.back().real(),
                         spectrum.margins.back()};
  if (spectrum.all_have_sign(1)) test_result.passed = true;
  if (spectrum.count_with_sign(-1) > 0) test_result.passed = false;
  return test_result;
}

// Returns the best pure action, if its gain over the mixed strategy exceeds the error.
std::optional<BetterReply> find_better_pure_reply(const Vector& point, const Vector& descent,
                                                  const Vector& gradient_error,
                                                  const BlockGeometry& block, size_t block_index) {
  Eigen::Index best_action = 0;
  const double max_descent = block.get_segment(descent).maxCoeff(&best_action);
  BetterReply reply{block_index, Vector::Unit(block.end - block.begin, best_action)};
  for (size_t i = block.begin; i < block.end; ++i) {
    reply.gain += point[i] * (max_descent - descent[i]);
  }
  // The field evaluates a probability of 0 just inside the simplex.
  const double min_gain =
      kGainErrorFactor * block.get_segment(gradient_error).maxCoeff() + kBoundarySpeedThreshold;
  return reply.gain > min_gain ? std::optional(reply) : std::nullopt;
}

}  // namespace

EquilibriumTests::EquilibriumTests(const GameInstance& instance, const VectorField& descent)
    : descent_(descent), functions_(instance.game), leader_index_(instance.leader_index) {
  if (instance.game.costs) deviation_search_.emplace(instance.game, descent);
}

Vector EquilibriumTests::compute_gradient_error(const Vector& point,
                                                const Vector& uncertainty) const {
  Vector gradient_error =
      multiply_on_support(descent_.linearize(point).jacobian.cwiseAbs(), uncertainty);
  for (double& element : gradient_error) element = std::isfinite(element) ? element : 0;
  return gradient_error + descent_.compute_rounding_error(point);
}

TestResult EquilibriumTests::test_nash(const LocalLinearization& model,
                                       const Vector& uncertainty) const {
  GameEvaluator evaluator(functions_, descent_.geometry(), 0, 0);
  const Vector max_uncertainty = kMaxUncertainty * descent_.geometry().widths();
  return verify_nash_point(evaluator, model.point, uncertainty.cwiseMin(max_uncertainty)).nash_test;
}

std::optional<BetterReply> EquilibriumTests::find_better_reply(const Vector& point,
                                                               const Vector& uncertainty) const {
  const Vector gradient_error = compute_gradient_error(point, uncertainty);
  const Vector descent = descent_(point);
  const std::vector<BlockGeometry>& blocks = descent_.geometry().blocks();
  std::optional<BetterReply> best_reply;
  for (size_t block_index = 0; block_index < blocks.size(); ++block_index) {
    std::optional<BetterReply> reply;
    if (blocks[block_index].is_finite) {
      reply =
          find_better_pure_reply(point, descent, gradient_error, blocks[block_index], block_index);
    } else if (deviation_search_) {
      reply = deviation_search_->find_better_reply(point, block_index, gradient_error);
    }
    if (reply && (!best_reply || reply->gain > best_reply->gain)) best_reply = reply;
  }
  return best_reply;
}

TestResult EquilibriumTests::test_local_minimax(const LocalLinearization& model,
                                                const TestResult& nash_test) const {
  if (nash_test.passed == true) return {true, "every local Nash point is a local minimax point"};
  if (!model.is_smooth || model.is_flat) return {std::nullopt, nash_test.metric_name};
  if (!model.is_fixed_point()) {
    return {false, nash_test.metric_name, nash_test.value, nash_test.threshold};
  }
  if (model.count_weakly_active() > 0) {
    return {std::nullopt, "a constraint is active with a multiplier of 0"};
  }

  const std::vector<size_t> leader_indices =
      get_chart_indices(model, descent_.geometry().blocks()[leader_index_]);
  const std::vector<size_t> follower_indices =
      get_chart_indices(model, descent_.geometry().blocks()[1 - leader_index_]);
  TestResult follower_test = test_positive_definite(compute_curvatures(model, follower_indices),
                                                    "least curvature of the maximiser's cost");
  if (follower_test.passed != true) return follower_test;

  // The Schur complement is the leader's Hessian when the follower plays a best reply.
  const auto get_hessian_block = [&](const std::vector<size_t>& rows,
                                     const std::vector<size_t>& columns) -> Matrix {
    return -model.jacobian(rows, columns);
  };
  const auto get_error_block = [&](const std::vector<size_t>& rows,
                                   const std::vector<size_t>& columns) -> Matrix {
    return model.jacobian_error(rows, columns);
  };
  const Vector widths = descent_.geometry().widths()(model.residual.chart.coordinates);
  const Matrix inverse = LeastSquaresSolver(get_hessian_block(follower_indices, follower_indices),
                                            widths(follower_indices), 1e-15)
                             .inverse();
  const Matrix left_factor = get_hessian_block(leader_indices, follower_indices) * inverse;
  const Matrix right_factor = inverse * get_hessian_block(follower_indices, leader_indices);
  const Matrix complement = get_hessian_block(leader_indices, leader_indices) -
                            left_factor * get_hessian_block(follower_indices, leader_indices);
  const Matrix complement_error =
      get_error_block(leader_indices, leader_indices) +
      left_factor.cwiseAbs() * get_error_block(follower_indices, leader_indices) +
      (get_error_block(leader_indices, follower_indices) +
       left_factor.cwiseAbs() * get_error_block(follower_indices, follower_indices)) *
          right_factor.cwiseAbs();
  return test_positive_definite(compute_spectrum(complement, complement_error),
                                "least curvature of the minimiser's cost under best replies");
}

std::vector<Complex> EquilibriumTests::compute_eigenvalues(const Vector& point) const {
  const ConstraintGeometry& geometry = descent_.geometry();
  const ActiveSet interior = geometry.make_empty_active_set();
  std::vector<Complex> values;
  for (const Eigenpair& eigenpair :
       compute_eigenpairs(-compute_chart_jacobian(geometry, make_chart(geometry, point, interior),
                                                  interior, point, descent_.linearize(point)))) {
    values.push_back(eigenpair.value);
  }
  return values;
}

}  // namespace gradplay
