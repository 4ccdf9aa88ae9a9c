#include "analysis/game/cycle_search.h"

#include <algorithm>

#include "analysis/equilibria/local_linearization.h"
#include "analysis/field/point_sampler.h"
#include "analysis/game/coarse_orbit.h"
#include "analysis/game/shooting_method.h"
#include "analysis/numerics/decompositions.h"

namespace gradplay {
namespace {

constexpr double kMaxSteps = 100000;  // integrator steps in the entire search
constexpr double kMinSteps = 5000;
constexpr double kMaxWork = 6e8;
constexpr double kMaxCollocationWork = 4e8;
constexpr size_t kRandomStartCount = 16;
constexpr int kAttractorStartCount = 5;
constexpr size_t kRecurrenceStride = 10;      // between anchor points
constexpr size_t kMaxRecurrenceCount = 3;     // that are closed on one orbit
constexpr double kKnownCycleDistance = 0.02;  // relative to the cycle's diameter and its period

// Returns starts near rest points with complex eigenvalues, in the corresponding eigenplanes. A
// cycle from a Hopf bifurcation lies there, even if it attracts in neither direction of time.
std::vector<Vector> select_starts_near_foci(const VectorField& field,
                                            const std::vector<CriticalPoint>& points) {
  constexpr size_t kMaxPlanes = 6;
  const ConstraintGeometry& geometry = field.geometry();
  std::vector<std::pair<Vector, Vector>> planes;
  for (const CriticalPoint& fixed_point : points) {
    if (!fixed_point.flow) continue;
    const LocalLinearization model(field, fixed_point.point);
    for (const Eigenpair& eigenpair : compute_eigenpairs(model.jacobian, true)) {
      if (!(eigenpair.value.imag() > 0) || planes.size() == kMaxPlanes) continue;
      const Vector real = model.residual.chart.lift_displacement(eigenpair.real_part);
      const Vector imaginary = model.residual.chart.lift_displacement(eigenpair.imaginary_part);
      const Vector& major_axis = compute_relative_norm(real, geometry.widths()) >
                                         compute_relative_norm(imaginary, geometry.widths())
                                     ? real
                                     : imaginary;
      planes.emplace_back(fixed_point.point,
                          1 / compute_relative_norm(major_axis, geometry.widths()) * major_axis);
    }
  }
  std::vector<Vector> starts;
  for (const double radius : {0.1, 0.02, 0.2, 0.05, 0.3, 0.15, 0.003}) {
    for (const auto& [centre, direction] : planes) {
      starts.push_back(geometry.project_point(centre + radius * direction));
    }
  }
  return starts;
}

// Returns nullopt if the solution leaves the players' spaces. `direction` is the direction of time
// in which it was computed.
std::optional<Cycle> make_cycle(const ChartField& field, const CollocationSolution& solution,
                                double direction) {
  if (!field.is_feasible(solution.orbit.nodes)) return std::nullopt;
  Cycle cycle{.period = solution.orbit.period, .is_hyperbolic = true};
  for (size_t k = 0; k < kOrbitPointCount; ++k) {
    const double phase = 1 + direction * k / kOrbitPointCount;
    cycle.orbit.push_back(
        field.geometry().project_point(field.to_joint_action(solution.orbit.evaluate(phase))));
  }
  cycle.point = cycle.orbit[0];
  ModeList modes = *solution.modes;
  if (direction < 0) std::ranges::reverse(modes);
  for (LinearMode& mode : modes) {
    mode.growth_rate *= direction;
    cycle.multipliers.push_back(direction > 0            ? mode.eigenvalue
                                : mode.eigenvalue == 0.0 ? std::exp(mode.growth_rate)
                                                         : 1.0 / std::conj(mode.eigenvalue));
    cycle.is_hyperbolic &= mode.get_sign() != 0;
  }
  cycle.stability_test = {test_stability(modes), "largest modulus - 1",
                          modes.empty() ? -1 : std::abs(cycle.multipliers[0]) - 1,
                          kCollocationMultiplierTolerance};
  return cycle;
}

class CycleFinder {
 public:
  CycleFinder(const GameInstance& instance, const VectorField& field)
      : instance_(instance),
        field_(field),
        geometry_(field.geometry()),
        solver_(field),
        max_steps_(std::clamp(kMaxWork / field.newton_step_cost(), kMinSteps, kMaxSteps)) {}

  bool is_budget_exhausted() const {
    return static_cast<double>(coarse_step_count_ + solver_.step_count()) > max_steps_;
  }
  CycleSearchResult& result() { return result_; }

  // Integrates a long orbit from `start`, and closes it near its end. If that fails, the orbit may
  // be chaotic, and pass near unstable cycles.
  void search_attractor(const Vector& start, double direction) {
    const CoarseOrbit orbit = integrate_long_orbit(field_, start, direction);
    coarse_step_count_ += orbit.cost;
    const std::optional<NearReturn> near_return = find_final_return(geometry_, orbit);
    if (near_return && !is_near_known_cycle(orbit, *near_return) &&
        (orbit.is_stiff || !try_shooting(orbit, *near_return, direction))) {
      try_collocation(orbit, *near_return, direction);
    }
    if (!orbit.is_stiff && direction > 0) search_recurrences(orbit);
  }

  // Applies the shooting method at several points of a short orbit, which may pass a
  // non-attracting cycle.
  void search_along_orbit(const Vector& start, double direction) {
    const CoarseOrbit orbit = integrate_short_orbit(field_, start, direction);
    coarse_step_count_ += orbit.cost;
    const size_t point_count = orbit.points.size();
    for (const size_t anchor_index : {point_count * 3 / 4, point_count / 3, size_t{0}}) {
      const std::optional<NearReturn> near_return =
          find_near_return(geometry_, orbit, anchor_index);
      if (near_return && !is_near_known_cycle(orbit, *near_return)) {
        try_shooting(orbit, *near_return, direction);
      }
    }
  }

 private:
  // Closes the near returns of `orbit` with the shortest periods and the smallest gaps. A planar
  // flow has no recurrence without a cycle.
  void search_recurrences(const CoarseOrbit& orbit) {
    if (geometry_.compute_dimension() < 3) return;
    std::vector<NearReturn> near_returns;
    for (size_t k = orbit.points.size() / 10; k < orbit.points.size(); k += kRecurrenceStride) {
      if (const auto near_return = find_near_return(geometry_, orbit, k)) {
        near_returns.push_back(*near_return);
      }
    }
    std::ranges::stable_sort(near_returns, {}, [](const NearReturn& near_return) {
      return std::pow(near_return.period, 2) * (near_return.gap + kKnownCycleDistance);
    });
    std::vector<double> attempted_periods;
    for (const NearReturn& near_return : near_returns) {
      const auto is_similar = [&](double period) {
        return std::abs(period / near_return.period - 1) < 5 * kKnownCycleDistance;
      };
      if (attempted_periods.size() == kMaxRecurrenceCount) break;
      if (std::ranges::any_of(attempted_periods, is_similar)) continue;
      attempted_periods.push_back(near_return.period);
      if (!is_near_known_cycle(orbit, near_return)) try_collocation(orbit, near_return, 1);
    }
  }

  bool try_shooting(const CoarseOrbit& orbit, const NearReturn& near_return, double direction) {
    if (is_budget_exhausted()) return false;
    const std::optional<ClosedOrbit> closed_orbit =
        solver_.close_orbit(orbit.points[near_return.anchor_index], near_return.period, direction,
                            !result_.neutral_orbit);
    if (closed_orbit) add_cycle(*closed_orbit);
    return closed_orbit.has_value();
  }

  // Collocation is singular on a family of closed orbits, so it is not tried once one is known.
  void try_collocation(const CoarseOrbit& orbit, const NearReturn& near_return, double direction) {
    if (result_.neutral_orbit || collocation_budget_.is_exhausted() ||
        !ChartField::is_supported(instance_)) {
      return;
    }
    if (!chart_field_) chart_field_.emplace(instance_);
    const CollocationSolver solver(direction > 0 ? *chart_field_ : chart_field_->reverse_time(),
                                   collocation_budget_);
    const std::optional<CollocationSolution> solution =
        close_by_collocation(solver, orbit, near_return);
    if (!solution) return;
    if (const auto cycle = make_cycle(*chart_field_, *solution, direction)) add_cycle({*cycle});
  }

  // Returns the distance from `point` to `cycle`, relative to the cycle's diameter.
  double compute_distance_to_cycle(const Cycle& cycle, const Vector& point) const {
    double diameter = 0;
    for (const Vector& other : cycle.orbit) {
      diameter = std::max(diameter, geometry_.compute_distance(other, cycle.point));
    }
    std::vector<Vector> closed_path = cycle.orbit;
    closed_path.push_back(closed_path.front());
    return geometry_.compute_distance_to_path(point, closed_path) / diameter;
  }

  bool is_near_known_cycle(const CoarseOrbit& orbit, const NearReturn& near_return) const {
    const Vector& point = orbit.points[near_return.anchor_index];
    return std::ranges::any_of(result_.cycles, [&](const Cycle& cycle) {
      // Samples at equal time intervals do not resolve the fast parts of a stiff cycle.
      if (orbit.is_stiff) {
        return std::abs(near_return.period / cycle.period - 1) < kKnownCycleDistance / 20;
      }
      return near_return.period > (1 - 10 * kKnownCycleDistance) * cycle.period &&
             compute_distance_to_cycle(cycle, point) < kKnownCycleDistance;
    });
  }

  void add_cycle(const ClosedOrbit& closed_orbit) {
    const Cycle& cycle = closed_orbit.cycle;
    if (geometry_.box().is_user_defined &&
        std::ranges::all_of(cycle.orbit, [&](const Vector& point) {
          return geometry_.compute_box_distance(point) > 0;
        })) {
      return;
    }
    if (closed_orbit.is_neutral) {
      if (!result_.neutral_orbit) result_.neutral_orbit = cycle;
      return;
    }
    // A few of the probes may lie on a fast part that the other cycle's samples do not resolve.
    constexpr int kProbeCount = 12;
    const auto is_same_cycle = [&](const Cycle& other) {
      if (cycle.multipliers.empty()) return true;  // a circle has one cycle
      const double ratio = std::abs(cycle.multipliers[0]) / std::abs(other.multipliers[0]);
      const bool has_same_multiplier =
          !(std::abs(ratio - 1) > 1e-3) || std::abs(std::log(std::abs(cycle.multipliers[0]))) > 5;
      return has_same_multiplier && std::abs(other.period / cycle.period - 1) < 1e-4 &&
             std::ranges::count_if(make_index_range(kProbeCount), [&](size_t k) {
               return compute_distance_to_cycle(
                          other, cycle.orbit[k * kOrbitPointCount / kProbeCount]) < 0.05;
             }) > kProbeCount * 3 / 4;
    };
    if (std::ranges::none_of(result_.cycles, is_same_cycle)) result_.cycles.push_back(cycle);
  }

  const GameInstance& instance_;
  const VectorField& field_;
  const ConstraintGeometry& geometry_;
  ShootingSolver solver_;
  double max_steps_;
  int64_t coarse_step_count_ = 0;
  std::optional<ChartField> chart_field_;  // compiled on first use
  OperationBudget collocation_budget_{kMaxCollocationWork};

  CycleSearchResult result_;
};

}  // namespace

CycleSearchResult find_cycles(const GameInstance& instance, const CriticalPointAnalyzer& analyzer,
                              const std::vector<CriticalPoint>& points) {
  if (!instance.velocity) return {.note = CycleSearchNote::kNoMeanDynamics};
  if (instance.size() > kMaxCycleCoordinates) return {.note = CycleSearchNote::kTooManyCoordinates};
  const VectorField& field = analyzer.dynamics();
  const ConstraintGeometry& geometry = field.geometry();
  CycleFinder finder(instance, field);
  if (geometry.compute_dimension() < 2 && geometry.blocks()[0].kind != ActionSpace::Kind::kCircle &&
      geometry.blocks()[0].kind != ActionSpace::Kind::kSphere) {
    return {};
  }

  // Interleave the two kinds of start, so that both are tried before the budget is exhausted.
  const std::vector<Vector> focus_starts = select_starts_near_foci(field, points);
  std::vector<Vector> box_starts = PointSampler(geometry).sample_mixture(kRandomStartCount);
  box_starts.insert(box_starts.begin(), instance.starts.begin(),
                    instance.starts.begin() + std::min<size_t>(2, instance.starts.size()));
  std::vector<Vector> starts;
  for (size_t k = 0; k < std::max(focus_starts.size(), box_starts.size()); ++k) {
    if (k < focus_starts.size()) starts.push_back(focus_starts[k]);
    if (k < box_starts.size()) starts.push_back(box_starts[k]);
  }

  // Search for attracting cycles first, since they are the most important results.
  CycleSearchResult& search_result = finder.result();
  for (; search_result.start_count < kAttractorStartCount && !finder.is_budget_exhausted();
       ++search_result.start_count) {
    finder.search_attractor(box_starts[search_result.start_count], 1);
  }
  // A stiff cycle that repels is found only backward in time.
  if (!finder.is_budget_exhausted()) finder.search_attractor(starts[0], -1);
  for (const Vector& start : starts) {
    if (finder.is_budget_exhausted()) break;
    finder.search_along_orbit(start, 1);
    finder.search_along_orbit(start, -1);
    ++search_result.start_count;
  }
  // If there is a family of closed orbits, assume that every non-hyperbolic cycle belongs to it.
  if (search_result.neutral_orbit) {
    std::erase_if(search_result.cycles, [](const Cycle& cycle) { return !cycle.is_hyperbolic; });
  }
  std::ranges::sort(search_result.cycles, {}, &Cycle::period);
  return search_result;
}

}  // namespace gradplay
