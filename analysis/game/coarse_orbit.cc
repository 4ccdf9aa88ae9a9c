#include "analysis/game/coarse_orbit.h"

#include <algorithm>

#include "analysis/field/orbit_integrator.h"
#include "analysis/numerics/decompositions.h"
#include "analysis/numerics/ode_implicit_integrator.h"

namespace gradplay {
namespace {

constexpr double kExplicitTolerance = 1e-6;
constexpr double kImplicitTolerance = 1e-5;
constexpr int64_t kImplicitStepCost = 2;  // in explicit steps
constexpr double kMaxStepDistance = 0.1;  // in box widths, so that no step skips a revolution
// The Dormand-Prince method is stable for step size * |eigenvalue| up to about 3.3.
constexpr double kMinStiffStep = 2.5;

struct OrbitLimits {
  int64_t max_step_count;
  double min_speed_ratio;   // to the largest speed so far; a slower orbit is at rest
  double max_box_distance;  // in box widths
};
constexpr OrbitLimits kShortOrbitLimits = {500, 1e-5, 10};
// A relaxation oscillation may be much larger than a default search box, and nearly stop. Only the
// implicit method resolves so low a speed.
constexpr OrbitLimits kLongOrbitLimits = {2000, 1e-5, 1e6};
constexpr OrbitLimits kImplicitOrbitLimits = {2000, 1e-11, 1e6};

// These are relative to the size of a loop.
constexpr double kMaxReturnGap = 0.3;
constexpr double kSmallReturnGap = 0.05;
constexpr double kMaxRepetitionGap = 1e-5;

constexpr size_t kMaxInitialIntervalCount = 300;
constexpr int kMaxRevolutionCount = 32;
// Discretisation error can close a loop near a homoclinic orbit, with a period that depends on it.
constexpr double kRefinementFactor = 0.03;
constexpr double kMaxPeriodChange = 1e-5;

template <class Integrator>
CoarseOrbit record_orbit(const VectorField& field, double direction, const OrbitLimits& limits,
                         bool stops_at_boundary, Integrator& integrator, double max_speed = 0) {
  const ConstraintGeometry& geometry = field.geometry();
  CoarseOrbit orbit{.max_speed = max_speed};
  double max_step_size = 0;
  do {
    const Vector& point = integrator.state();
    const double speed = compute_relative_norm(integrator.get_rate(), geometry.widths());
    const double box_distance = geometry.compute_box_distance(point);
    orbit.max_speed = std::max(orbit.max_speed, speed);
    orbit.has_slowed = speed <= limits.min_speed_ratio * orbit.max_speed;
    if (orbit.has_slowed || !std::isfinite(speed) || box_distance > limits.max_box_distance) break;
    if (stops_at_boundary && geometry.find_tight_constraints(point).count_constraints() > 0 &&
        geometry.find_active_set(point, direction * field(point)).count_constraints() > 0) {
      break;
    }
    orbit.times.push_back(integrator.time());
    orbit.points.push_back(point);
    max_step_size = kMaxStepDistance * (1 + box_distance) / speed;
  } while (integrator.step_count() < limits.max_step_count &&
           integrator.take_step(integrator.time() + max_step_size));
  orbit.cost = integrator.step_count();
  return orbit;
}

// Sliding along a boundary is irreversible, so a backward orbit ends there.
CoarseOrbit integrate_explicitly(const VectorField& field, const Vector& start, double direction,
                                 const OrbitLimits& limits) {
  OdeIntegrator integrator = make_orbit_integrator(
      field.geometry(), [&](const Vector& point) -> Vector { return direction * field(point); },
      start, kExplicitTolerance);
  return record_orbit(field, direction, limits, direction < 0, integrator);
}

// Returns whether stability limited the step size at several points late in `orbit`.
bool is_stiff(const VectorField& field, const CoarseOrbit& orbit) {
  constexpr size_t kProbeCount = 6;
  constexpr size_t kMinPointCount = 100;
  if (orbit.points.size() < kMinPointCount) return false;
  size_t stiff_count = 0;
  for (size_t k = kProbeCount; k < 2 * kProbeCount; ++k) {
    const size_t index = orbit.points.size() * k / (2 * kProbeCount);
    const double step_size = orbit.times[index + 1] - orbit.times[index];
    stiff_count += std::ranges::any_of(
        compute_eigenpairs(field.linearize(orbit.points[index]).jacobian),
        [&](const Eigenpair& pair) { return step_size * std::abs(pair.value) > kMinStiffStep; });
  }
  return 3 * stiff_count >= kProbeCount;
}

// Returns the range of each coordinate in the second half of `orbit`, with a lower bound.
Vector compute_final_ranges(const ConstraintGeometry& geometry, const CoarseOrbit& orbit) {
  Vector low = orbit.points.back();
  Vector high = low;
  for (size_t k = orbit.points.size() / 2; k < orbit.points.size(); ++k) {
    low = low.cwiseMin(orbit.points[k]);
    high = high.cwiseMax(orbit.points[k]);
  }
  return high - low + 1e-3 * geometry.widths();
}

// Interpolates the loop linearly, and spreads its gap evenly over the period.
MeshOrbit make_mesh_orbit(const ChartField& field, const CoarseOrbit& orbit,
                          const NearReturn& near_return, double param) {
  std::vector<double> phases = {0};
  std::vector<Vector> points = {field.to_chart(orbit.points[near_return.anchor_index])};
  for (size_t k = near_return.anchor_index + 1; phases.back() < 1 && k < orbit.times.size(); ++k) {
    phases.push_back((orbit.times[k] - orbit.times[near_return.anchor_index]) / near_return.period);
    points.emplace_back(points.back() +
                        field.compute_difference(field.to_chart(orbit.points[k]), points.back()));
  }
  const auto interpolate = [&](double phase) -> Vector {
    const size_t k = std::upper_bound(phases.begin(), phases.end() - 1, phase) - phases.begin();
    const double fraction = (phase - phases[k - 1]) / (phases[k] - phases[k - 1]);
    return points[k - 1] + fraction * (points[k] - points[k - 1]);
  };
  const Vector gap = field.compute_difference(interpolate(1), points[0]);
  MeshOrbit mesh_orbit{{}, {}, interpolate(1) - points[0] - gap, near_return.period, param};
  const size_t stride = phases.size() < 30 ? 1 : 2 + phases.size() / kMaxInitialIntervalCount;
  std::vector<double> mesh = {0};
  for (size_t k = stride; k + 2 < phases.size(); k += stride) mesh.push_back(phases[k]);
  mesh.push_back(1);
  mesh_orbit.sample_curve(mesh,
                          [&](double phase) -> Vector { return interpolate(phase) - phase * gap; });
  return mesh_orbit;
}

// Compares the fastest part of `cycle`, where its mesh is finest, with its shifts by a fraction of
// the period. A slow part would match a shift by a short time.
bool has_shorter_period(const CollocationSolver& solver, const MeshOrbit& cycle) {
  const Vector scales = solver.compute_scales(cycle);
  const size_t index = std::ranges::min(make_index_range(cycle.interval_count()), {},
                                        [&](size_t i) { return cycle.get_interval_length(i); });
  for (int revolution_count = 2; revolution_count <= kMaxRevolutionCount; ++revolution_count) {
    const Vector offset = solver.field().compute_difference(
        cycle.evaluate(cycle.mesh[index] + 1.0 / revolution_count),
        cycle.evaluate(cycle.mesh[index]));
    if (compute_relative_norm(offset, scales) < kMaxRepetitionGap) return true;
  }
  return false;
}

}  // namespace

CoarseOrbit integrate_short_orbit(const VectorField& field, const Vector& start, double direction) {
  return integrate_explicitly(field, start, direction, kShortOrbitLimits);
}

CoarseOrbit integrate_long_orbit(const VectorField& field, const Vector& start, double direction) {
  CoarseOrbit explicit_orbit = integrate_explicitly(field, start, direction, kLongOrbitLimits);
  if (explicit_orbit.points.empty() ||
      !(explicit_orbit.has_slowed || is_stiff(field, explicit_orbit))) {
    return explicit_orbit;
  }
  const ConstraintGeometry& geometry = field.geometry();
  const auto evaluate_velocity = [&](const Vector& point) -> Vector {
    return direction * field(point);
  };
  const Vector& last_point = explicit_orbit.points.back();
  ImplicitIntegrator integrator(
      {evaluate_velocity, [&](const Vector& point) { return geometry.project_point(point); }},
      [&](const Vector& point) -> Matrix { return direction * field.linearize(point).jacobian; },
      {last_point, compute_error_floors(geometry, evaluate_velocity, last_point)},
      kImplicitTolerance);
  CoarseOrbit orbit = record_orbit(field, direction, kImplicitOrbitLimits, true, integrator,
                                   explicit_orbit.max_speed);
  // The implicit method stops at a rest point, and at a boundary along which the explicit orbit may
  // slide.
  if (orbit.cost < kImplicitOrbitLimits.max_step_count) {
    explicit_orbit.cost += kImplicitStepCost * orbit.cost;
    return explicit_orbit;
  }
  orbit.is_stiff = true;
  orbit.cost = explicit_orbit.cost + kImplicitStepCost * orbit.cost;
  return orbit;
}

std::optional<NearReturn> find_near_return(const ConstraintGeometry& geometry,
                                           const CoarseOrbit& orbit, size_t anchor_index) {
  if (anchor_index + 1 >= orbit.points.size()) return std::nullopt;
  const Vector scales = orbit.is_stiff ? compute_final_ranges(geometry, orbit) : geometry.widths();
  const auto compute_offset = [&](size_t index) -> Vector {
    return geometry.compute_difference(orbit.points[index], orbit.points[anchor_index])
        .cwiseQuotient(scales);
  };
  // A chord is the normal of the section, because a stiff field amplifies the error of a point.
  const Vector normal = compute_offset(anchor_index + 1);
  double loop_size = 0;
  double max_gap = kMaxReturnGap;
  std::optional<NearReturn> best_return;
  Vector previous_offset = Vector::Zero(normal.size());
  for (size_t k = anchor_index + 1; k < orbit.points.size(); ++k) {
    const Vector offset = compute_offset(k);
    loop_size = std::max(loop_size, compute_max_norm(offset));
    const double previous_height = previous_offset.dot(normal);
    const double height = offset.dot(normal);
    if (previous_height < 0 && height >= 0) {
      const double fraction = previous_height / (previous_height - height);
      const double gap =
          compute_max_norm(previous_offset + fraction * (offset - previous_offset)) / loop_size;
      if (gap < max_gap) {
        const double time = std::lerp(orbit.times[k - 1], orbit.times[k], fraction);
        best_return = {anchor_index, time - orbit.times[anchor_index], gap};
        if (gap <= kSmallReturnGap) break;
        // Prefer a later crossing only if it is much closer, as on a cycle with several loops.
        max_gap = gap / 10;
      }
    }
    previous_offset = offset;
  }
  return best_return;
}

std::optional<NearReturn> find_final_return(const ConstraintGeometry& geometry,
                                            const CoarseOrbit& orbit) {
  for (const double fraction : {0.75, 0.5, 0.2}) {
    const std::optional<NearReturn> near_return =
        find_near_return(geometry, orbit, static_cast<size_t>(fraction * orbit.points.size()));
    if (near_return && near_return->gap <= kSmallReturnGap) return near_return;
  }
  return std::nullopt;
}

std::optional<CollocationSolution> close_by_collocation(const CollocationSolver& solver,
                                                        const CoarseOrbit& orbit,
                                                        const NearReturn& near_return,
                                                        double param) {
  const ChartField& field = solver.field();
  const std::optional<CollocationSolution> coarse_solution =
      solver.solve_adaptively(make_mesh_orbit(field, orbit, near_return, param));
  const auto is_neutral = [](const LinearMode& mode) {
    return std::abs(mode.eigenvalue - 1.0) < 10 * kCollocationMultiplierTolerance;
  };
  if (!coarse_solution || !coarse_solution->modes ||
      std::ranges::any_of(*coarse_solution->modes, is_neutral)) {
    return std::nullopt;
  }
  const MeshOrbit& cycle = coarse_solution->orbit;
  if (has_shorter_period(solver, cycle)) return std::nullopt;
  std::optional<CollocationSolution> solution = solver.solve_adaptively(cycle, kRefinementFactor);
  if (!solution || !solution->modes ||
      !(std::abs(solution->orbit.period / cycle.period - 1) < kMaxPeriodChange)) {
    return std::nullopt;
  }
  return solution;
}

}  // namespace gradplay
