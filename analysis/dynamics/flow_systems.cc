#include "analysis/dynamics/flow_systems.h"

#include <algorithm>
#include <boost/numeric/odeint/algebra/vector_space_algebra.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>

#include "analysis/field/constraint_geometry.h"
#include "analysis/field/projected_field.h"
#include "engine/passes/scheduling.h"
#include "formula/ir/ops.h"
#include "formula/passes/derivative.h"
#include "formula/passes/rewrite.h"

namespace gradplay {
namespace {

constexpr double kLogarithmicFloor = 1e-290;
constexpr double kMaxStepSize = 1e100;
// A projection is only a first-order model of sliding, so it may move a point by at most this
// fraction of the error scale.
constexpr double kMaxProjectionDistance = 0.01;

struct FlowVariables {
  explicit FlowVariables(Shape point_shape) : shape(std::move(point_shape)) {}

  Shape shape;
  Expr step_size = make_variable("#step_size", {});
  Expr tolerance = make_variable("#tolerance", {});
  Expr bias = make_variable("#bias", shape);
  // The error of a coordinate is measured against error_floor + |x - error_origin|.
  Expr error_floor = make_variable("#error_floor", shape);
  Expr error_origin = make_variable("#error_origin", shape);
  Expr x = make_variable("#x", shape);
};

struct TrialStep {
  Expr point, error;
};
using RateBuilder = std::function<Expr(Expr point)>;

// Odeint's stepper builds the expression, because its state type is Expr. Time is measured in
// steps.
TrialStep build_dormand_prince_step(const RateBuilder& build_rate, Expr x, Expr h) {
  namespace odeint = boost::numeric::odeint;
  odeint::runge_kutta_dopri5<Expr, double, Expr, double, odeint::vector_space_algebra> stepper;
  const auto build_increment = [&](const Expr& point, Expr& increment, double /*time*/) {
    increment = h * build_rate(point);
  };
  TrialStep step;
  Expr end_increment;
  stepper.do_step(build_increment, x, h * build_rate(x), 0.0, step.point, end_increment, 1.0,
                  step.error);
  return step;
}

// The method RODAS3 of Sandu et al., "Benchmarking stiff ODE solvers for atmospheric chemistry
// problems II: Rosenbrock solvers", 1997.
TrialStep build_rosenbrock_step(const RateBuilder& build_rate, Expr jacobian_matrix, Expr x,
                                Expr h) {
  const Expr matrix = 2 * eye(x.size()) - h * jacobian_matrix;
  const Expr k1 = solve(matrix, h * build_rate(x));
  const Expr k2 = solve(matrix, h * build_rate(x) + 4 * k1);
  const Expr k3 = solve(matrix, h * build_rate(x + 2 * k1) + k1 - k2);
  const Expr embedded_point = x + 2 * k1 + k3;
  const Expr k4 = solve(matrix, h * build_rate(embedded_point) + k1 - k2 - 8.0 / 3 * k3);
  return {embedded_point + k4, k4};
}

Vector pack_arguments(ReplicaId replica, const Vector& actions) {
  return append_values(actions, {static_cast<double>(replica.repetition_index),
                                 static_cast<double>(replica.cell_index)});
}

}  // namespace

FlowSystems::FlowSystems(FlowDefinition definition)
    : definition_(std::move(definition)),
      embedding_(definition_.point.size(), definition_.blocks),
      velocity_function_({definition_.point, make_repetition_index(), make_cell_index()},
                         {definition_.velocity}),
      needs_boundary_projection_(has_outward_velocity()),
      explicit_system_(build_system(Method::kDormandPrince)),
      implicit_system_([this] { return build_system(Method::kRosenbrock); }),
      euler_system_([this] { return build_system(Method::kEuler); }) {}

// Projecting onto the boundary of a simplex needs a sort, which the fields of most rules never do.
bool FlowSystems::has_outward_velocity() const {
  if (std::ranges::any_of(definition_.blocks, [](const ActionBlock& block) {
        return block.space.kind == ActionSpace::Kind::kBudget;
      })) {
    return true;
  }
  constexpr int64_t kProbeCount = 4;
  for (int64_t k = 0; k < kProbeCount && !embedding_.probability_indices().empty(); ++k) {
    Vector vertex = Vector::Constant(embedding_.coordinate_count(), kInteriorOffset);
    for (size_t b = 0; b < definition_.blocks.size(); ++b) {
      const ActionBlock& block = definition_.blocks[b];
      vertex[block.offset + (k + k / 2 * static_cast<int64_t>(b)) % block.size] = 1;
    }
    const Vector velocity = compute_velocity({}, vertex);
    for (const size_t i : embedding_.probability_indices()) {
      if (vertex[i] < 1 && velocity[i] < -kBoundarySpeedThreshold) return true;
    }
  }
  return false;
}

FlowSystems::SystemPointer FlowSystems::build_system(Method method) const {
  const FlowVariables v(definition_.point.shape());
  const auto evaluate_at = [&](Expr value, Expr point) {
    return substitute(value, {{definition_.point, point}});
  };
  const auto project_point = [&](Expr point) {
    if (definition_.blocks.empty()) return point;
    return build_feasible_point(definition_.blocks, point, needs_boundary_projection_);
  };
  const RateBuilder build_rate = [&](Expr point) {
    return evaluate_at(definition_.velocity, point == v.x ? point : project_point(point)) + v.bias;
  };
  const Expr h = v.step_size;
  SystemDefinition system{
      .kind = SystemKind::kEulerStep,
      .start = {{h, 1.0},
                {v.tolerance, 0.0},
                {v.bias, zeros(v.shape)},
                {v.error_floor, zeros(v.shape)},
                {v.error_origin, zeros(v.shape)},
                {v.x, make_start_actions(v.x.size())}},
      .step = {{v.x, project_point(v.x + h * build_rate(v.x))}},
      .actions = v.x,
      .control_variables = {h, v.tolerance, v.bias, v.error_floor, v.error_origin}};

  if (method != Method::kEuler) {
    const TrialStep trial =
        method == Method::kDormandPrince
            ? build_dormand_prince_step(build_rate, v.x, h)
            : build_rosenbrock_step(
                  build_rate, evaluate_at(jacobian(definition_.velocity, definition_.point), v.x),
                  v.x, h);
    const Expr next_point = project_point(trial.point);
    const Expr error_scale =
        v.error_floor + abs(v.x - v.error_origin) + abs(trial.point - v.error_origin);
    Expr error = reduce_all(Op::kMaxOf, abs(trial.error) / error_scale) / v.tolerance;
    if (std::ranges::any_of(definition_.blocks, [](const ActionBlock& block) {
          return block.space.kind == ActionSpace::Kind::kBall ||
                 block.space.kind == ActionSpace::Kind::kSphere;
        })) {
      const Expr projection =
          slice(embedding_.embed_actions(next_point) - embedding_.embed_actions(trial.point), 0, 0,
                v.x.size());
      error = maximum(
          error, reduce_all(Op::kMaxOf, abs(projection) / error_scale) / kMaxProjectionDistance);
    }
    Expr is_accepted = less_equal(error, 1.0);
    if (definition_.domain) is_accepted = is_accepted * evaluate_at(definition_.domain, v.x);
    // The fourth root is a cheap substitute for the root of the method's order. NaN gives 0.2.
    const Expr factor = where(less(error, 400.0), minimum(0.85 / sqrt(sqrt(error)), 5.0), 0.2);
    system.kind = SystemKind::kFlow;
    // A subnormal coordinate is slow, and rounding would keep it from decaying any further.
    system.step = {
        {v.x,
         where(is_accepted, where(less(abs(next_point), kLogarithmicFloor), 0.0, next_point), v.x)},
        {h, minimum(h * factor, kMaxStepSize)},
        {make_clock_variable(), make_clock_variable() + where(is_accepted, h, 0.0)}};
  }
  // The error origin of a fixed player is its action. Reading that copy discards any perturbation.
  if (std::ranges::any_of(definition_.blocks, &ActionBlock::is_fixed)) {
    Tensor is_fixed{v.shape, {}};
    for (const ActionBlock& block : definition_.blocks) {
      is_fixed.values.insert(is_fixed.values.end(), block.size, block.is_fixed ? 1 : 0);
    }
    system.step[0].value = where(make_constant(is_fixed), v.error_origin, system.step[0].value);
  }
  const std::vector<Expr> values = finalize_arithmetic(engine::get_step_values(system.step));
  for (size_t k = 0; k < system.step.size(); ++k) system.step[k].value = values[k];
  return std::make_unique<DynamicalSystem>(std::move(system), embedding_);
}

Vector FlowSystems::make_state(ReplicaId replica, const Vector& actions, const Vector& scale,
                               double tolerance) const {
  Vector state = explicit_system_->make_state(replica, 0, actions);
  const double speed =
      compute_relative_norm(compute_velocity(replica, actions), scale.head(actions.size()));
  state[kStepSizeIndex] = std::isnormal(speed) ? std::min(1e-3 / speed, 1.0) : 1;
  state[kToleranceIndex] = tolerance;

  // The zero set of a coordinate is invariant if its velocity vanishes in proportion to it. In a
  // large game, the first probability represents all.
  constexpr int64_t kMaxProbeCount = 64;
  constexpr double kProbeValue = 1e-100;
  const auto is_multiplicative = [&](size_t i) {
    Vector probe = actions;
    probe[i] = kProbeValue;
    const double rate = std::abs(compute_velocity(replica, probe)[i]);
    return rate > 0 && rate < 1e-30 * std::sqrt(kProbeValue);
  };
  const size_t floor_index =
      explicit_system_->get_state_index(FlowVariables(definition_.point.shape()).error_floor);
  const std::vector<size_t>& probabilities = embedding_.probability_indices();
  if (actions.size() <= kMaxProbeCount) {
    for (int64_t i = 0; i < actions.size(); ++i) {
      if (is_multiplicative(i)) state[floor_index + i] = kLogarithmicFloor;
    }
  } else if (!probabilities.empty() && is_multiplicative(probabilities[0])) {
    for (const size_t i : probabilities) state[floor_index + i] = kLogarithmicFloor;
  }
  set_error_scale(state, scale);
  return state;
}

Vector FlowSystems::compute_velocity(const Vector& state) const {
  return velocity_function_(concatenate(explicit_system_->get_actions(state), state.head(2)));
}

Vector FlowSystems::compute_velocity(ReplicaId replica, const Vector& actions) const {
  return velocity_function_(pack_arguments(replica, actions));
}

void FlowSystems::set_error_scale(Vector& state, const Vector& scale) const {
  // The floors, the origins and the point are the last three variables.
  const auto size = static_cast<int64_t>(embedding_.coordinate_count());
  const int64_t floor_index = state.size() - 3 * size;
  for (int64_t i = 0; i < size; ++i) {
    if (state[floor_index + i] == kLogarithmicFloor) continue;
    const double x = state[floor_index + 2 * size + i];
    state[floor_index + i] = std::max(0.1 * scale[i] + 1e-6 * std::abs(x), 2 * kLogarithmicFloor);
    state[floor_index + size + i] = x;
  }
}

void FlowSystems::set_bias(Vector& state, const Vector& bias) const {
  state.segment(kToleranceIndex + 1, bias.size()) = bias;
}

}  // namespace gradplay
