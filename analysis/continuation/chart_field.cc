#include "analysis/continuation/chart_field.h"

#include <algorithm>
#include <numbers>

#include "formula/ir/ops.h"
#include "formula/passes/derivative.h"
#include "formula/passes/expression_properties.h"
#include "formula/passes/rewrite.h"

namespace gradplay {
namespace {

using Kind = ActionSpace::Kind;

constexpr double kFeasibilityTolerance = 1e-9;  // in box widths
constexpr double kLogRatioWidth = 8;            // spans probabilities from 0.02 to 0.98

}  // namespace

bool ChartField::is_supported(const GameInstance& instance) {
  return std::ranges::none_of(instance.game.blocks, [](const ActionBlock& block) {
    return block.space.kind == Kind::kSphere ||
           (block.space.kind == Kind::kSimplex && block.size < 2);
  });
}

ChartField::ChartField(const GameInstance& instance, Expr param)
    : geometry_(instance), widths_(geometry_.compute_dimension()) {
  if (!param) param = make_variable("chart param", {});
  const Expr input = make_variable("chart point and param", {dimension() + 1});
  const Expr velocity = mask_outside_domain(instance.game, instance.velocity);
  std::vector<Expr> actions, rates;
  int64_t offset = 0;
  for (const ActionBlock& block : instance.game.blocks) {
    const bool is_simplex = block.space.kind == Kind::kSimplex;
    const int64_t count = block.size - (is_simplex ? 1 : 0);
    const Expr coordinates = slice(input, 0, offset, count);
    const Expr rate = slice(velocity, 0, block.offset, block.size);
    if (is_simplex) {
      const Expr log_rate = rate / slice(instance.game.point, 0, block.offset, block.size);
      actions.push_back(softmax(concat({coordinates, zeros({1})})));
      rates.push_back(slice(log_rate, 0, 0, count) - get_row(log_rate, count));
      widths_.segment(offset, count).setConstant(kLogRatioWidth);
    } else {
      actions.push_back(coordinates);
      rates.push_back(rate);
      widths_.segment(offset, count) = geometry_.widths().segment(block.offset, count);
    }
    for (int64_t k = 0; k < count && block.space.kind == Kind::kCircle; ++k) {
      angle_indices_.push_back(offset + k);
    }
    offset += count;
  }
  const Expr chart_velocity = substitute(
      concat(rates), {{instance.game.point, concat(actions)}, {param, get_row(input, offset)}});
  const std::vector<Expr> outputs = {chart_velocity, jacobian(chart_velocity, input)};
  operation_count_ = count_operations(outputs);
  linearization_.emplace(std::vector<Expr>{input}, outputs);
}

ChartField ChartField::reverse_time() const {
  ChartField reversed_field = *this;
  reversed_field.time_direction_ = -time_direction_;
  return reversed_field;
}

Vector ChartField::to_chart(const Vector& joint_action) const {
  Vector coordinates(dimension());
  int64_t index = 0;
  for (const ConstraintGeometry::BlockGeometry& block : geometry_.blocks()) {
    const bool is_simplex = block.kind == Kind::kSimplex;
    for (size_t i = block.begin; i < block.end - (is_simplex ? 1 : 0); ++i) {
      coordinates[index++] =
          is_simplex ? std::log(joint_action[i] / joint_action[block.end - 1]) : joint_action[i];
    }
  }
  return coordinates;
}

Vector ChartField::to_joint_action(const Vector& coordinates) const {
  Vector joint_action = Vector::Zero(geometry_.size());
  int64_t index = 0;
  for (const ConstraintGeometry::BlockGeometry& block : geometry_.blocks()) {
    const bool is_simplex = block.kind == Kind::kSimplex;
    for (size_t i = block.begin; i < block.end - (is_simplex ? 1 : 0); ++i) {
      joint_action[i] = coordinates[index++];
    }
    if (!is_simplex) continue;
    Eigen::VectorBlock<Vector> action = block.get_segment(joint_action);
    const double max_logit = action.maxCoeff();
    for (double& element : action) element = std::exp(element - max_logit);
    action /= action.sum();
  }
  return joint_action;
}

Vector ChartField::compute_difference(const Vector& a, const Vector& b) const {
  Vector difference = a - b;
  for (const int64_t i : angle_indices_) {
    difference[i] = std::remainder(difference[i], 2 * std::numbers::pi);
  }
  return difference;
}

bool ChartField::is_feasible(const Matrix& points) const {
  for (int64_t row = 0; row < points.rows(); ++row) {
    const Vector action = to_joint_action(points.row(row));
    const double distance = geometry_.compute_distance(geometry_.project_point(action), action);
    if (!(distance < kFeasibilityTolerance)) return false;
  }
  return true;
}

std::vector<Linearization> ChartField::linearize(const Matrix& points, double param) const {
  const int64_t size = dimension();
  Matrix inputs(points.rows(), size + 1);
  inputs << points, Vector::Constant(points.rows(), param);
  const Vector outputs = time_direction_ * (*linearization_)(to_flat_vector(inputs));
  std::vector<Linearization> linearizations;
  for (int64_t offset = 0; offset < outputs.size(); offset += size * (size + 2)) {
    linearizations.push_back({outputs.segment(offset, size),
                              to_matrix(size, size + 1, as_span(outputs).subspan(offset + size))});
  }
  return linearizations;
}

}  // namespace gradplay
