#include "analysis/verifiers/periodic_orbit.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "analysis/dynamics/flow_systems.h"
#include "analysis/dynamics/window_statistics.h"

namespace gradplay {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

FixedPointProblem make_problem(const DynamicalSystem& system, const Vector& scale, int64_t period) {
  const auto linearize = [&system, period](const Vector& state) {
    MonodromyTracker tracker(system, state);
    tracker.advance(period);
    return std::optional(tracker.get_linearization());
  };
  return {system, linearize, scale, {}, 64 * kEpsilon};
}

// Bounds the residual that rounding explains. Within a long period, errors are amplified.
double compute_residual_tolerance(const DynamicalSystem& system, const FixedPointSolution& solution,
                                  const Vector& scale, int64_t period) {
  const Vector magnitudes =
      solution.state(system.tangent_indices()).cwiseAbs().cwiseQuotient(scale);
  const double magnitude = compute_max_norm(magnitudes.array().isFinite().select(magnitudes, 0));
  constexpr double kMaxAmplification = 1e7;
  return 16 * kEpsilon * (1 + magnitude) *
         std::min(
             (1 + solution.jacobian_norm) * (period > 1 ? 100 * static_cast<double>(period) : 1),
             kMaxAmplification);
}

// Returns the logarithmic growth over one period, or over one Euler step.
double compute_log_growth(const DynamicalSystem& system, Complex multiplier) {
  if (system.kind() == SystemKind::kMap) {
    return std::abs(multiplier) < 1e-300 ? -INFINITY : std::log(std::abs(multiplier));
  }
  // The multiplier 0 is that of a projection onto the boundary.
  return std::abs(multiplier) < kEpsilon ? -INFINITY : multiplier.real() - 1;
}

std::vector<double> compute_rates(const DynamicalSystem& system, const FixedPointSolution& solution,
                                  int64_t period, const Tolerances& tolerances) {
  const double duration = system.kind() == SystemKind::kMap ? static_cast<double>(period)
                                                            : solution.state[kStepSizeIndex];
  std::vector<double> rates;
  for (const Complex multiplier : solution.multipliers) {
    const double log_growth = compute_log_growth(system, multiplier);
    rates.push_back(std::abs(log_growth) <= tolerances.neutral_multiplier ? 0
                                                                          : log_growth / duration);
  }
  std::ranges::sort(rates, std::greater());
  return rates;
}

// Returns the size of the nonlinear terms between the orbit and the solution, relative to the
// contraction of the slowest mode.
double measure_nonlinearity(const DynamicalSystem& system, const FixedPointSolution& solution) {
  const auto get_contraction = [&](Complex multiplier) {
    return -std::expm1(compute_log_growth(system, multiplier));
  };
  if (solution.multipliers.empty() || solution.initial_multipliers.empty()) return 0;
  const Complex slowest = std::ranges::min(solution.multipliers, {}, get_contraction);
  const Complex initial = std::ranges::min(solution.initial_multipliers, {}, get_contraction);
  return std::max(solution.first_step_error * std::abs(1.0 - slowest),
                  std::abs(get_contraction(initial) - get_contraction(slowest))) /
         get_contraction(slowest);
}

// Returns the smallest divisor of the row count after which the rows of `points` repeat. Small
// probabilities are compared by their ratio, since an orbit can differ in them alone.
int64_t find_minimal_period(const Matrix& points, const Vector& tolerance,
                            const AngleEmbedding& embedding) {
  constexpr double kProbabilityRatioTolerance = 1e-5;
  const int64_t count = points.rows();
  std::vector<size_t> probability_indices = embedding.probability_indices();
  // A probability that is negligible throughout may still be decaying.
  std::erase_if(probability_indices,
                [&](size_t i) { return points.col(i).maxCoeff() <= tolerance[i]; });
  const auto has_period = [&](int64_t period) {
    for (int64_t k = 0; k + period < count; ++k) {
      const Vector difference = (points.row(k) - points.row(k + period)).cwiseAbs();
      if (!(difference.array() <= tolerance.array()).all()) return false;
      for (const size_t i : probability_indices) {
        if (difference[i] > kProbabilityRatioTolerance * points(k, i) + 1e-300) return false;
      }
    }
    return true;
  };
  int64_t period = 1;
  while (count % period != 0 || !has_period(period)) ++period;
  return period;
}

// The solution is valid for ever only if neither the clock nor a drifting variable changes the
// actions. Returns the largest change at several later times, and the state at the last of them.
std::pair<double, Vector> measure_later_displacement(const DynamicalSystem& system,
                                                     const Vector& state, int64_t period,
                                                     int64_t period_count, const Vector& scale,
                                                     const Vector& tangent_scale) {
  OrbitBatch batch(system, state);
  batch.advance(period);
  const Vector base_state = batch.get_state();
  const Vector point = batch.get_embedded_point();
  batch.advance(period);
  Vector drift = system.subtract_states(batch.get_state(), base_state);
  for (size_t k = 0; k < system.tangent_indices().size(); ++k) {
    double& element = drift[system.tangent_indices()[k]];
    if (std::abs(element) <= 1e-11 * tangent_scale[k]) element = 0;
  }
  drift(system.action_indices()).setZero();
  double displacement = 0;
  Vector far_state;
  for (const double factor : {0.0, 0x1p6, 0x1p14, 0x1p22, 0x1p30}) {
    far_state = extrapolate_state(base_state, drift, factor);
    batch.set_state(far_state);
    for (int64_t k = 0; k < (factor == 0 ? period_count : 2); ++k) {
      batch.advance(period);
      const double distance = compute_relative_norm(batch.get_embedded_point() - point, scale);
      if (!(distance <= displacement)) displacement = std::isnan(distance) ? INFINITY : distance;
    }
  }
  return {displacement, far_state};
}

// Returns the scale of each embedded coordinate.
Vector get_point_scale(const DynamicalSystem& system, const Vector& tangent_scale) {
  Vector state_scale = Vector::Ones(system.state_size());
  state_scale(system.tangent_indices()) = tangent_scale;
  Vector scale = Vector::Ones(system.embedding().size());
  scale.head(system.action_indices().size()) = system.get_actions(state_scale);
  return scale;
}

void set_limit_set(Certificate& certificate, const DynamicalSystem& system, Vector state,
                   int64_t period, const Vector& tolerance) {
  std::vector<int64_t> steps(period);
  std::iota(steps.begin(), steps.end(), 1);
  const Matrix points = sample_orbits(system, {&state, 1}, steps)[0];
  const int64_t minimal_period = find_minimal_period(points, tolerance, system.embedding());
  certificate.point = system.get_actions(state);
  if (minimal_period == 1) {
    certificate.kind = OutcomeKind::kPoint;
    certificate.reason = ReasonCode::kFixedPoint;
    return;
  }
  const bool is_neutral = !certificate.is_attracting;
  certificate.kind = is_neutral ? OutcomeKind::kRecurrent : OutcomeKind::kCycle;
  certificate.reason = is_neutral ? ReasonCode::kNeutralOrbit : ReasonCode::kPeriodicOrbit;
  certificate.period = static_cast<double>(minimal_period);
  certificate.samples = points.topRows(minimal_period);
  certificate.low = points.colwise().minCoeff();
  certificate.high = points.colwise().maxCoeff();
}

}  // namespace

Certificate verify_periodic_orbit(const DynamicalSystem& system, const PeriodicCandidate& candidate,
                                  const Tolerances& tolerances) {
  constexpr double kMaxLaterDisplacement = 1e-7;
  const int64_t period = candidate.period;
  FixedPointProblem problem = make_problem(system, candidate.scale, period);
  std::optional<FixedPointSolution> solution = solve_fixed_point(problem, candidate.state);
  if (!solution) return {};
  Certificate certificate{.is_flow = system.kind() != SystemKind::kMap,
                          .has_drift = solution->has_drift};
  const double residual_tolerance =
      compute_residual_tolerance(system, *solution, candidate.scale, period);
  if (!certificate.require(
          test_at_most("residual of Newton's method", solution->residual, residual_tolerance))) {
    return {};
  }
  std::vector<double> rates = compute_rates(system, *solution, period, tolerances);
  const Vector point_scale = get_point_scale(system, candidate.scale);
  Vector later_state;
  if (system.is_time_dependent() || solution->has_drift) {
    const bool is_unstable = !rates.empty() && rates[0] > 0;
    const auto [displacement, far_state] = measure_later_displacement(
        system, solution->state, period, is_unstable ? 2 : 2 + kMaxPeriod / period, point_scale,
        candidate.scale);
    if (!certificate.require(
            test_at_most("displacement in later rounds", displacement, kMaxLaterDisplacement))) {
      return {};
    }
    later_state = far_state;
    problem.target_residual = INFINITY;
    const std::optional<FixedPointSolution> far_solution = solve_fixed_point(problem, far_state);
    if (!far_solution) return {};
    rates = compute_rates(system, *far_solution, period, tolerances);
  }

  const double largest_rate = rates.empty() ? -INFINITY : rates[0];
  if (std::isnan(largest_rate)) return {};
  if (largest_rate != 0) certificate.is_attracting = largest_rate < 0;
  const bool is_on_solution = solution->distance <= tolerances.point_distance + residual_tolerance;
  if (largest_rate > 0 && !(is_on_solution && candidate.is_final)) {
    return {.reason = ReasonCode::kUnstable};
  }
  if (!is_on_solution || (largest_rate < 0 && solution->distance > 1e3 * residual_tolerance)) {
    const bool is_near = candidate.is_final || solution->distance <= tolerances.basin_distance;
    if (is_on_solution) solution->first_step_error = 0;  // it is rounding error
    if (largest_rate == 0 || !is_near ||
        !certificate.require(test_at_most("nonlinear terms, relative to the contraction",
                                          measure_nonlinearity(system, *solution),
                                          tolerances.nonlinearity))) {
      return {};
    }
  }

  double min_gap = 1;
  for (const Complex multiplier : solution->multipliers) {
    min_gap = std::min(min_gap, std::abs(1.0 - multiplier));
  }
  const double position_error =
      std::min(residual_tolerance / min_gap, std::max(1e-7, residual_tolerance));
  set_limit_set(certificate, system, solution->state, period,
                std::max(position_error, tolerances.point_distance) * point_scale);
  // An oscillation that shrinks with the round, as in fictitious play, is not a cycle.
  if (certificate.kind != OutcomeKind::kPoint && later_state.size() > 0) {
    Certificate later_limit;
    set_limit_set(later_limit, system, later_state, period, Vector::Zero(point_scale.size()));
    const double amplitude = compute_relative_norm(certificate.high - certificate.low, point_scale);
    if (later_limit.kind == OutcomeKind::kPoint ||
        compute_relative_norm(later_limit.high - later_limit.low, point_scale) <
            (1 - tolerances.arrival) * amplitude) {
      return {};
    }
  }
  certificate.uncertainty = position_error * point_scale.head(certificate.point.size());
  std::erase(rates, -INFINITY);
  certificate.exponents = {.largest = {largest_rate}, .spectrum = std::move(rates)};
  return certificate;
}

std::optional<RestPoint> find_rest_point(const DynamicalSystem& system, const Vector& state,
                                         const Vector& scale, const Tolerances& tolerances) {
  const std::optional<FixedPointSolution> solution =
      solve_fixed_point(make_problem(system, scale, 1), state);
  if (!solution ||
      !(solution->residual <= compute_residual_tolerance(system, *solution, scale, 1))) {
    return std::nullopt;
  }
  return RestPoint{system.get_actions(solution->state),
                   compute_rates(system, *solution, 1, tolerances)};
}

}  // namespace gradplay
