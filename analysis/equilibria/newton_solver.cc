#include "analysis/equilibria/newton_solver.h"

#include <algorithm>
#include <cmath>

#include "analysis/numerics/decompositions.h"

namespace gradplay {
namespace {

constexpr int kMaxIterations = 100;
constexpr int kMaxBoundarySteps = 3;
constexpr double kMaxBoxDistance = 1e7;  // in box widths, like the next two constants
constexpr double kSmallStepNorm = 1e-5;
constexpr double kSnapTolerance = 1e-9;

// The linear system of one Newton iteration.
struct NewtonSystem {
  FaceChart chart;
  Matrix jacobian;
  LeastSquaresSolver solver;
  Vector residual;

  NewtonSystem(const ConstraintGeometry& geometry, const ActiveSet& active_set, const Vector& point,
               const Linearization& linearization)
      : chart(make_chart(geometry, point, active_set)),
        jacobian(compute_chart_jacobian(geometry, chart, active_set, point, linearization)),
        solver(jacobian, geometry.widths()(chart.coordinates)),
        residual(chart.restrict_velocity(linearization.value)) {}

  Vector solve_step(const Vector& velocity) const {
    return -chart.lift_displacement(solver.solve(chart.restrict_velocity(velocity)));
  }
};

// Under a multiplicative rule, a very small probability p has a velocity of the form p (c - log p).
// A step in log p solves that exactly, and keeps the precision that the joint solve would lose.
Vector compute_newton_step(const ConstraintGeometry& geometry, const Vector& point,
                           const NewtonSystem& system) {
  Vector increment = -system.solver.solve(system.residual);
  for (int64_t k = 0; k < increment.size(); ++k) {
    const size_t i = system.chart.coordinates[k];
    if (geometry.get_block_geometry(i).kind != ActionSpace::Kind::kSimplex || point[i] <= 0 ||
        point[i] > 1e-8) {
      continue;
    }
    const double rate = system.residual[k] / point[i];
    const double slope = system.jacobian(k, k) - rate;
    if (std::abs(rate) > 1e3 * std::abs(system.jacobian(k, k))) continue;
    const bool has_root = std::abs(slope) > 1e-6 * std::abs(rate);
    increment[k] = point[i] * (has_root ? std::expm1(std::clamp(-rate / slope, -20.0, 10.0)) : -1);
  }
  return system.chart.lift_displacement(increment);
}

// Backtracks along `step` until the next step under the same Jacobian is shorter (the natural
// monotonicity test). Unlike the residual norm, this test is independent of the units of the costs.
std::optional<Vector> take_damped_step(const VectorField& field, const Vector& point,
                                       const NewtonSystem& system, const Vector& step,
                                       double initial_damping) {
  const ConstraintGeometry& geometry = field.geometry();
  const double step_norm = compute_relative_norm(step, geometry.widths());
  const double max_step_norm = 1 + geometry.compute_box_distance(point);
  double damping = std::min(initial_damping, max_step_norm / step_norm);
  for (int trial = 0; trial < 8; ++trial) {
    Vector next_point = geometry.project_point(point + damping * step);
    const Vector velocity = field(next_point);
    // Also accept a step that activates a constraint, since the next step is on a smaller face.
    const bool adds_constraint =
        trial == 0 && geometry.find_active_set(next_point, velocity).count_constraints() >
                          geometry.find_tight_constraints(point).count_constraints();
    const double next_step_norm = compute_relative_norm(
        system.solve_step(geometry.project_velocity(next_point, velocity)), geometry.widths());
    const bool is_contracting = step_norm < kSmallStepNorm ||
                                next_step_norm < (1 - 0.01 * std::min(damping, 1.0)) * step_norm;
    if (velocity.allFinite() && (is_contracting || adds_constraint)) return next_point;
    damping = damping > 1 ? 1 : 0.3 * damping;
  }
  return std::nullopt;
}

// Moves each block one box width along `velocity`. Where a cost is linear the Jacobian is 0 and
// gives no Newton step, but the root lies on the boundary in that direction.
Vector step_to_boundary(const ConstraintGeometry& geometry, const Vector& point,
                        const Vector& velocity) {
  Vector increment = geometry.project_velocity(point, velocity);
  for (const ConstraintGeometry::BlockGeometry& block : geometry.blocks()) {
    double step_norm = 0;
    for (size_t i = block.begin; i < block.end; ++i) {
      step_norm = std::max(step_norm, std::abs(increment[i]) / geometry.widths()[i]);
    }
    for (size_t i = block.begin; i < block.end && step_norm > 0; ++i) increment[i] /= step_norm;
  }
  return geometry.project_point(point + increment);
}

// Returns `point` with each coordinate that is very near a bound, or 0, set to exactly that value.
Vector snap_to_bounds(const ConstraintGeometry& geometry, Vector point) {
  for (int64_t i = 0; i < point.size(); ++i) {
    const double snap_distance = kSnapTolerance * geometry.widths()[i];
    if (std::abs(point[i]) < 1e-4 * snap_distance) point[i] = 0;
    if (point[i] - geometry.low()[i] < snap_distance) point[i] = geometry.low()[i];
    if (geometry.high()[i] - point[i] < snap_distance) point[i] = geometry.high()[i];
  }
  return point;
}

// Detects a growing probability near underflow, whose velocity would pass the residual test.
bool has_growing_tiny_probability(const VectorField& field, const Vector& point) {
  constexpr double kNearUnderflow = 1e-250;
  for (int64_t i = 0; i < point.size(); ++i) {
    if (field.geometry().get_block_geometry(i).kind != ActionSpace::Kind::kSimplex) continue;
    if (point[i] <= 0 || point[i] > kNearUnderflow) continue;
    const Linearization linearization = field.linearize(point);
    if (linearization.value[i] > 1e-3 * point[i] * std::abs(linearization.jacobian(i, i))) {
      return true;
    }
  }
  return false;
}

std::optional<LocalLinearization> validate_root(const VectorField& field, const Vector& point) {
  const Vector snapped_point = snap_to_bounds(field.geometry(), point);
  if (snapped_point != point) {
    LocalLinearization model(field, field.geometry().project_point(snapped_point));
    if (model.residual.is_within_tolerance() && !model.is_flat && model.is_smooth) return model;
  }
  if (has_growing_tiny_probability(field, point)) return std::nullopt;
  LocalLinearization model(field, point);
  // Near a singularity, such as a norm at 0, a very large Jacobian makes any residual tolerable.
  if (!model.residual.is_within_tolerance() ||
      !(model.is_smooth || model.is_flat || model.residual.is_exact)) {
    return std::nullopt;
  }
  return model;
}

}  // namespace

std::optional<LocalLinearization> find_root(const VectorField& field, const Vector& start,
                                            bool keep_active_set) {
  const ConstraintGeometry& geometry = field.geometry();
  Vector point = geometry.project_point(start);
  const ActiveSet fixed_constraints =
      keep_active_set ? geometry.find_tight_constraints(point) : geometry.make_empty_active_set();
  double previous_step_norm = NAN;
  double previous_ratio = NAN;
  int boundary_step_count = 0;
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const Linearization linearization = field.linearize(point);
    if (!linearization.value.allFinite() ||
        geometry.compute_box_distance(point) > kMaxBoxDistance) {
      return std::nullopt;
    }

    ActiveSet active_set = geometry.find_active_set(point, linearization.value);
    active_set |= fixed_constraints;
    NewtonSystem system(geometry, active_set, point, linearization);
    Vector step = compute_newton_step(geometry, point, system);
    ActiveSet blocking_constraints = geometry.find_active_set(point, step);
    blocking_constraints |= active_set;
    if (blocking_constraints != active_set) {
      system = NewtonSystem(geometry, blocking_constraints, point, linearization);
      step = compute_newton_step(geometry, point, system);
    }

    const double step_norm = compute_relative_norm(step, geometry.widths());
    if (step_norm < kSmallStepNorm &&
        FieldResidual(field, point, linearization).is_within_tolerance()) {
      // One more step is cheap and reaches full precision.
      if (auto refined_root = validate_root(field, geometry.project_point(point + step))) {
        if (!refined_root->is_flat) return refined_root;
      }
      return validate_root(field, point);
    }

    // At a multiple root the steps form a geometric series, so extrapolate to its sum.
    const double ratio = step_norm / previous_step_norm;
    const bool has_constant_ratio =
        step_norm < 1e-2 && ratio > 0.45 && ratio < 0.95 && std::abs(ratio - previous_ratio) < 1e-3;
    previous_step_norm = step_norm;
    previous_ratio = ratio;

    std::optional<Vector> next_point;
    if (compute_relative_norm(step, geometry.compute_length_scales(point)) > 1e-14) {
      next_point =
          take_damped_step(field, point, system, step, has_constant_ratio ? 1 / (1 - ratio) : 1);
    }
    if (next_point) {
      point = *next_point;
    } else if (auto root = validate_root(field, point)) {
      return root;
    } else if (fixed_constraints.count_constraints() > 0 ||
               ++boundary_step_count > kMaxBoundarySteps) {
      return std::nullopt;
    } else {
      point = step_to_boundary(geometry, point, linearization.value);
    }
  }
  return std::nullopt;
}

// The deflated field is m F, with m the product of 1 + (r / distance)^2 over the known roots. Its
// Newton step is that of F, divided by 1 - d(log m)(step).
std::optional<Vector> approach_new_root(const VectorField& field, const Vector& start,
                                        const std::vector<Vector>& known_roots) {
  constexpr int kMaxDeflatedIterations = 30;
  constexpr double kPoleRadius = 0.25;  // r, in box widths like the next two constants
  constexpr double kMaxStepNorm = 0.25;
  constexpr double kMaxExcursion = 0.5;
  const ConstraintGeometry& geometry = field.geometry();
  Vector point = geometry.project_point(start);
  for (int iteration = 0; iteration < kMaxDeflatedIterations; ++iteration) {
    const Linearization linearization = field.linearize(point);
    if (!linearization.value.allFinite() || geometry.compute_box_distance(point) > kMaxExcursion) {
      return std::nullopt;
    }
    const NewtonSystem system(geometry, geometry.find_active_set(point, linearization.value), point,
                              linearization);
    const Vector step = system.solve_step(linearization.value);
    const double step_norm = compute_relative_norm(step, geometry.widths());
    if (step_norm < kSmallStepNorm) return point;
    double divisor = 1;
    for (const Vector& root : known_roots) {
      const Vector offset =
          geometry.compute_difference(point, root).cwiseQuotient(geometry.widths());
      const double squared_distance = offset.squaredNorm();
      divisor += 2 * offset.dot(step.cwiseQuotient(geometry.widths())) /
                 (squared_distance * (1 + squared_distance / (kPoleRadius * kPoleRadius)));
    }
    divisor = std::copysign(std::max(std::abs(divisor), step_norm / kMaxStepNorm), divisor);
    point = geometry.project_point(point + step / divisor);
  }
  return std::nullopt;
}

std::vector<Vector> compute_null_directions(const ConstraintGeometry& geometry,
                                            const LocalLinearization& root) {
  const FaceChart& chart = root.residual.chart;
  const LeastSquaresSolver solver(root.jacobian, geometry.widths()(chart.coordinates), 1e-8);
  std::vector<Vector> directions;
  for (const Vector& direction : solver.null_space()) {
    directions.push_back(chart.lift_displacement(direction));
  }
  return directions;
}

}  // namespace gradplay
