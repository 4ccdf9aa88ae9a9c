#include "analysis/equilibria/update_map_stability.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/equilibria/linear_stability.h"
#include "analysis/equilibria/stable_steps.h"
#include "analysis/field/point_sampler.h"
#include "analysis/numerics/decompositions.h"
#include "analysis/numerics/eigenvalue_bounds.h"
#include "analysis/numerics/observable_subspace.h"
#include "formula/ir/ops.h"
#include "formula/passes/derivative.h"
#include "formula/passes/expression_properties.h"
#include "formula/passes/rewrite.h"

namespace gradplay {
namespace {

constexpr size_t kMaxStateSize = 600;
constexpr int64_t kMaxScannedStateSize = 100;
constexpr double kMaxOperations = 1e8;
constexpr double kRadiusRounding = 1e-13;
// A larger change of the radius between two steady states exceeds the error of their solution.
constexpr double kSteadyRadiusTolerance = 1e-7;
// Beyond this growth rate, a point that is offset from the fixed point leaves the linear regime.
constexpr double kMaxOffsetExcess = 1e-3;
constexpr double kMaxLinearDistance = 1e-3;  // in box widths; 1e8 times that offset

Vector pack_arguments(const Vector& state, const Vector& point, double scale, double param) {
  return append_values(concatenate(state, point), {scale, param});
}

Complex compute_dominant_eigenvalue(const Matrix& a) {
  Complex dominant_value = 0;
  for (const Eigenpair& eigenpair : compute_eigenpairs(a)) {
    if (!(std::abs(eigenpair.value) <= std::abs(dominant_value))) dominant_value = eigenpair.value;
  }
  return dominant_value;
}

double compute_radius(const Matrix& a) { return std::abs(compute_dominant_eigenvalue(a)); }

}  // namespace

UpdateMap::UpdateMap(const GameInstance& instance, Expr param, double typical_value)
    : geometry_(instance), round_(instance.round_count) {
  unavailable_reason_ =
      instance.unavailable_reason.empty()
          ? "the rules never move"
          : instance.unavailable_reason.substr(0, instance.unavailable_reason.find('\n'));
  if (!instance.expected_round || instance.expected_round->round.empty()) return;
  const ExpectedRound& round = *instance.expected_round;
  has_custom_memory_ = round.has_custom_memory;
  for (const Assignment& assignment : round.round) state_size_ += assignment.target.size();
  unavailable_reason_ =
      fmt::format("the rules' state has {} elements; the limit is {}", state_size_, kMaxStateSize);
  if (state_size_ > kMaxStateSize) return;

  // Pack the variables that a round assigns into one state vector; the others keep their initial
  // values.
  const Expr state = make_variable("round map state", {static_cast<int64_t>(state_size_)});
  Bindings bindings;
  for (const Assignment& assignment : round.start) bindings[assignment.target] = assignment.value;
  std::vector<Expr> initial_values, next_values;
  int64_t offset = 0;
  for (const auto& [target, value] : round.round) {
    initial_values.push_back(flatten(bindings.at(target)));
    next_values.push_back(flatten(value));
    bindings[target] = reshape(slice(state, 0, offset, target.size()), target.shape());
    offset += target.size();
  }
  const Expr start = concat(initial_values);
  const Expr updated_state = substitute(concat(next_values), bindings);
  const Expr actions = substitute(round.actions, bindings);
  const Expr next_actions = substitute(actions, {{state, updated_state}});
  const Expr first_actions = substitute(next_actions, {{state, start}});

  const Expr point = instance.game.point;
  if (!param) param = make_variable("round map param", {});
  const std::vector<Expr> inputs = {point, instance.step_scale, param};
  const std::vector<Expr> state_inputs = {state, point, instance.step_scale, param};
  const std::vector<Expr> derivatives = {jacobian(updated_state, state), jacobian(actions, state)};
  unavailable_reason_ = "one round is too costly to differentiate";
  if (count_operations(derivatives) > kMaxOperations) return;
  functions_ = MapFunctions{
      VectorFunction(inputs, {start}), VectorFunction(state_inputs, {updated_state, next_actions}),
      VectorFunction(state_inputs, derivatives), VectorFunction(inputs, {first_actions}),
      VectorFunction(inputs, {jacobian(first_actions, point)})};
  const Vector centre_arguments =
      pack_arguments({}, PointSampler(geometry_).compute_centre(), 1, typical_value);
  max_step_ = compute_max_norm(
      VectorFunction(inputs, {instance.game.step_sizes})(centre_arguments, round_));
  has_memory_ = detect_memory(typical_value);
  has_custom_memory_ &= has_memory_;
}

// Returns whether a trajectory differs from one that is restarted from its current actions. If not,
// the map can be linearised in the actions, even where internal weights are infinite.
bool UpdateMap::detect_memory(double param) const {
  PointSampler sampler(geometry_);
  size_t match_count = 0;
  for (int trial = 0; trial < 4; ++trial) {
    const Vector start = sampler.sample_near(sampler.compute_centre());
    Vector state = functions_->initial_state(pack_arguments({}, start, 1, param), round_);
    Vector point = start;
    for (size_t round = 0; round < state_size_ + 2; ++round) {
      const Vector restarted_actions =
          functions_->first_actions(pack_arguments({}, point, 1, param), round_);
      state = functions_->next_state(pack_arguments(state, start, 1, param), round_);
      const Vector actions = state.tail(point.size());
      state.conservativeResize(state_size_);
      if (!actions.allFinite() || !restarted_actions.allFinite()) break;
      const double step_distance =
          geometry_.compute_distance(actions, point) + geometry_.compute_box_distance(actions);
      if (geometry_.compute_distance(actions, restarted_actions) > 1e-9 * step_distance + 1e-13) {
        return true;
      }
      point = actions;
      match_count += round > 0;
    }
  }
  return match_count == 0;
}

bool UpdateMap::is_reachable(const Vector& point) const {
  if (!functions_) return true;
  const Vector zero_step_actions =
      functions_->first_actions(pack_arguments({}, point, 0, 0), round_);
  return !(geometry_.compute_distance(zero_step_actions, point) >
           1e-7 * (1 + geometry_.compute_box_distance(point)));
}

UpdateMap::LinearizationPoint UpdateMap::make_linearization_point(const LocalLinearization& model,
                                                                  Vector point,
                                                                  double param) const {
  LinearizationPoint base_point{model, std::move(point), param};
  if (!functions_) {
    base_point.failure_reason = unavailable_reason_;
    return base_point;
  }
  const double tolerance =
      1e-9 + 100 * compute_relative_norm(model.compute_uncertainty(), geometry_.widths());
  const auto is_unchanged = [&](const Vector& actions) {
    return geometry_.compute_distance(actions, base_point.point) <=
           tolerance * (1 + geometry_.compute_box_distance(base_point.point));
  };
  // A custom rule's first round may move, until its memory has settled.
  if (!has_custom_memory_ && !is_unchanged(functions_->first_actions(
                                 pack_arguments({}, base_point.point, 1, param), round_))) {
    base_point.failure_reason = "the point is not a fixed point of one round";
  } else if (!model.is_smooth || (has_memory_ && model.count_weakly_active() > 0)) {
    base_point.failure_reason = "the rules cannot be linearised here";
  } else if (has_custom_memory_) {
    settle_memory(base_point);
  } else if (has_memory_) {
    // Iterate at constant actions, so that delay buffers fill and momentum accumulates at the
    // boundary.
    base_point.state =
        functions_->initial_state(pack_arguments({}, base_point.point, 1, param), round_);
    for (size_t round = 0; round < state_size_ && model.tight_constraints.count_constraints() > 0;
         ++round) {
      const Vector next_state = functions_->next_state(
          pack_arguments(base_point.state, base_point.point, 1, param), round_);
      if (!is_unchanged(next_state.tail(base_point.point.size()))) break;
      base_point.state = next_state.head(state_size_);
    }
  } else if (model.count_weakly_active() > 0) {
    // Move slightly into the interior, where logarithms and projections are differentiable.
    const Vector inward_direction = PointSampler(geometry_).sample_uniform() - base_point.point;
    const FaceChart& chart = model.residual.chart;
    base_point.point = geometry_.project_point(
        base_point.point + chart.lift_displacement(1e-11 * inward_direction(chart.coordinates)));
  }
  return base_point;
}

void UpdateMap::settle_memory(LinearizationPoint& base_point) const {
  const auto pack_state = [&](const Vector& state) {
    return pack_arguments(state, base_point.point, 1, base_point.param);
  };
  const auto linearize_round = [&](const Vector& state) {
    RoundLinearization round = differentiate_round(pack_state(state));
    round.next_state = functions_->next_state(pack_state(state), round_).head(state_size_);
    return round;
  };
  const std::optional<SteadyState> steady_state =
      find_steady_state(linearize_round, functions_->initial_state(pack_state({}), round_), round_);
  if (!steady_state) {
    base_point.failure_reason = "the rule's state has no steady value here";
    return;
  }
  const auto compute_radius_at = [&](const Vector& state) {
    base_point.state = state;
    return compute_radius(compute_jacobian(base_point, 1));
  };
  for (const Vector& alternative : steady_state->alternatives) {
    const double change = compute_radius_at(alternative) - compute_radius_at(steady_state->state);
    if (std::abs(change) > kSteadyRadiusTolerance) {
      base_point.failure_reason = "it depends on the history that the rule's state accumulates";
    }
  }
  base_point.state = steady_state->state;
}

RoundLinearization UpdateMap::differentiate_round(const Vector& arguments) const {
  const Vector jacobians = functions_->derivative(arguments, round_);
  const size_t state_jacobian_size = state_size_ * state_size_;
  return {.state_jacobian =
              to_matrix(state_size_, state_size_, as_span(jacobians).first(state_jacobian_size)),
          .action_jacobian = to_matrix(geometry_.size(), state_size_,
                                       as_span(jacobians).subspan(state_jacobian_size))};
}

Matrix UpdateMap::compute_jacobian(const LinearizationPoint& base_point, double scale) const {
  const size_t size = geometry_.size();
  const Vector arguments =
      pack_arguments(base_point.state, base_point.point, scale, base_point.param);
  if (!has_memory_) {
    const FaceChart& chart = base_point.model.residual.chart;
    return chart.restrict_jacobian(
        to_matrix(size, size, as_span(functions_->first_derivative(arguments, round_))));
  }
  const RoundLinearization round = differentiate_round(arguments);
  return reduce_to_observable(round.state_jacobian, round.action_jacobian);
}

void UpdateMap::add_stable_steps(const LinearizationPoint& base_point, double uncertainty,
                                 MapStability& stability) const {
  const double rate = compute_radius(base_point.model.jacobian);
  const std::optional<std::vector<StepInterval>> intervals = find_stable_steps(
      {.compute_radius_excess =
           [&](double step) {
             return compute_radius(compute_jacobian(base_point, step / max_step_)) - 1;
           },
       .compute_margin =
           [&](double step) { return kRadiusRounding + uncertainty * step / max_step_; },
       .reference_step = rate > 0 ? 1 / rate : max_step_,
       .actual_step = max_step_,
       .max_initial_excess =
           base_point.point != base_point.model.point ? kMaxOffsetExcess : INFINITY});
  if (!intervals || (intervals->empty() && stability.stability_test.passed != false)) return;
  stability.stable_steps = *intervals;
  stability.max_stable_step = intervals->empty() ? 0 : intervals->back().high;
}

FlowStability UpdateMap::include_memory(FlowStability flow, const LocalLinearization& model) const {
  if (!has_custom_memory_ || max_step_ == 0) return flow;
  const LinearizationPoint base_point = make_linearization_point(model, model.point, 0);
  if (!base_point.failure_reason.empty()) return make_undecided_flow(base_point.failure_reason);
  return reconcile_with_round(
      flow, [&](double step) { return compute_jacobian(base_point, step / max_step_); }, max_step_,
      model.residual.active_set.count_constraints() > 0);
}

MapStability UpdateMap::analyze_stability(const LocalLinearization& model) const {
  MapStability stability;
  const LinearizationPoint base_point = make_linearization_point(model, model.point, 0);
  stability.stability_test.metric_name = base_point.failure_reason;
  if (!base_point.failure_reason.empty()) return stability;
  if (base_point.point != model.point) {
    // The Jacobian at an offset point that one round carries far away is not that of the point.
    const double distance = geometry_.compute_distance(
        functions_->first_actions(pack_arguments({}, base_point.point, 1, 0), round_), model.point);
    if (distance > kMaxLinearDistance) {
      stability.stability_test = {false, "distance after one round from a displacement of 1e-11",
                                  distance, kMaxLinearDistance};
      if (max_step_ > 0) add_stable_steps(base_point, 0, stability);
      return stability;
    }
  }
  const Matrix map_jacobian = compute_jacobian(base_point, 1);
  stability.stability_test.metric_name = "one round of the rules has no derivative here";
  if (!map_jacobian.allFinite()) return stability;

  // The position error of the point is significant where the Jacobian is nearly singular.
  const Vector shift = model.residual.chart.lift_displacement(model.position_error) +
                       (base_point.point - model.point);
  LinearizationPoint shifted_point = base_point;
  shifted_point.point = geometry_.project_point(base_point.point + shift);
  if (has_custom_memory_) {
    settle_memory(shifted_point);
  } else if (has_memory_ && model.tight_constraints.count_constraints() == 0) {
    shifted_point.state =
        functions_->initial_state(pack_arguments({}, shifted_point.point, 1, 0), round_);
  }
  const double radius = compute_radius(map_jacobian);
  const double uncertainty =
      10 * std::abs(compute_radius(compute_jacobian(shifted_point, 1)) - radius);
  double threshold = kRadiusRounding + uncertainty;
  if (map_jacobian.rows() <= kMaxScannedStateSize) {
    const Spectrum spectrum = compute_spectrum(map_jacobian, 1e-15 * map_jacobian.cwiseAbs());
    for (int64_t k = 0; k < map_jacobian.rows(); ++k) {
      if (std::abs(spectrum.values[k]) + spectrum.margins[k] < radius) continue;
      threshold = std::max(threshold, spectrum.margins[k]);
    }
  }

  stability.spectral_radius = radius;
  stability.stability_test = {std::nullopt, "radius - 1", radius - 1, threshold};
  if (!is_linearization_valid(model)) return stability;
  if (std::abs(radius - 1) > threshold) stability.stability_test.passed = radius < 1;
  if (map_jacobian.rows() <= kMaxScannedStateSize && max_step_ > 0) {
    add_stable_steps(base_point, uncertainty, stability);
  }
  return stability;
}

std::optional<Matrix> UpdateMap::linearize_fixed_point(const LocalLinearization& model,
                                                       double param) const {
  const LinearizationPoint base_point = make_linearization_point(model, model.point, param);
  if (!base_point.failure_reason.empty()) return std::nullopt;
  return compute_jacobian(base_point, 1);
}

Vector UpdateMap::make_state(const Vector& start, double param) const {
  return has_memory_ ? functions_->initial_state(pack_arguments({}, start, 1, param), round_)
                     : start;
}

Vector UpdateMap::advance_state(const Vector& state, const Vector& start, double param) const {
  if (has_memory_) return functions_->next_state(pack_arguments(state, start, 1, param), round_);
  const Vector actions = functions_->first_actions(pack_arguments({}, state, 1, param), round_);
  return concatenate(actions, actions);
}

Matrix UpdateMap::compute_state_jacobian(const Vector& state, const Vector& start,
                                         double param) const {
  const Vector elements =
      has_memory_ ? functions_->derivative(pack_arguments(state, start, 1, param), round_)
                  : functions_->first_derivative(pack_arguments({}, state, 1, param), round_);
  return to_matrix(state.size(), state.size(), as_span(elements));
}

}  // namespace gradplay
