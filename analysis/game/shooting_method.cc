#include "analysis/game/shooting_method.h"

#include <algorithm>

#include "analysis/field/orbit_integrator.h"
#include "analysis/numerics/decompositions.h"
#include "analysis/numerics/eigenvalue_bounds.h"

namespace gradplay {
namespace {

constexpr int kMaxIterations = 30;
constexpr int64_t kMaxTraceSteps = 20000;
constexpr double kCoarseTolerance = 1e-7;  // tolerances of the integrator
constexpr double kFineTolerance = 1e-12;
constexpr double kClosureFactor = 300;  // closure tolerance over integrator tolerance
// Sliding orbits may converge to one that grazes the boundary and is neutral on its interior side.
constexpr double kSlidingNeutralTolerance = 0.02;
constexpr double kNeutralTolerance = 1e-7;  // a multiplier closer to 1 is treated as 1

// Returns a solver for `derivative` - I that treats elements below kNeutralTolerance as 0.
LeastSquaresSolver make_return_map_solver(const Matrix& derivative, const Vector& widths) {
  Matrix shifted_derivative = derivative - Matrix::Identity(derivative.rows(), derivative.cols());
  for (int64_t i = 0; i < shifted_derivative.rows(); ++i) {
    for (int64_t j = 0; j < shifted_derivative.cols(); ++j) {
      if (std::abs(shifted_derivative(i, j)) * widths[j] < kNeutralTolerance * widths[i]) {
        shifted_derivative(i, j) = 0;
      }
    }
  }
  return {shifted_derivative, widths, kNeutralTolerance};
}

double compute_error_growth(const Matrix& derivative, const Vector& widths) {
  return std::max(1.0, compute_relative_norm(derivative.cwiseAbs() * widths, widths));
}

}  // namespace

// Returns the largest `closure_distance`, in box widths, at which the orbit counts as closed.
double ShootingSolver::compute_closure_tolerance(const ReturnMapSample& sample,
                                                 double tolerance) const {
  const double offset = compute_relative_norm(sample.point, geometry_.widths());
  return kClosureFactor * tolerance * compute_error_growth(sample.derivative, sample.widths) *
         (sample.diameter + 0.01 * offset) * (sample.is_sliding ? 10 : 1);
}

std::optional<ReturnMapSample> ShootingSolver::solve_periodic_orbit(const Vector& start,
                                                                    double initial_period,
                                                                    double direction) {
  Vector point = start;
  double period = initial_period;
  double tolerance = kCoarseTolerance;
  double max_diameter = 0;
  double min_residual = INFINITY;
  int failure_count = 0;
  std::optional<ReturnMapSample> closed_sample;
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const std::optional<ReturnMapSample> sample =
        return_map_.evaluate_return_map(point, period, direction, tolerance);
    if (!sample) return closed_sample;
    max_diameter = std::max(max_diameter, sample->diameter);
    const double min_diameter =
        1e-5 * compute_relative_norm(geometry_.compute_length_scales(point), geometry_.widths());
    if (sample->diameter < std::max(1e-3 * max_diameter, min_diameter)) return std::nullopt;

    // A rest point also has zero residual, so the residual is compared with the orbit's diameter.
    const double residual = compute_relative_norm(sample->residual, sample->widths);
    const double closure_tolerance = compute_closure_tolerance(*sample, tolerance);
    if (sample->closure_distance <= closure_tolerance && tolerance == kFineTolerance) {
      if (closure_tolerance > 1e-3 * sample->diameter) return std::nullopt;
      // With large error growth the tolerance is loose, so try one more iteration after meeting it.
      if (closed_sample ||
          sample->closure_distance <= kClosureFactor * kFineTolerance * sample->diameter) {
        return closed_sample && closed_sample->closure_distance < sample->closure_distance
                   ? closed_sample
                   : sample;
      }
      closed_sample = sample;
    } else if (closed_sample) {
      return closed_sample;
    } else if (sample->closure_distance <= closure_tolerance) {
      tolerance = kFineTolerance;
      min_residual = INFINITY;
      period += sample->time_correction;
      continue;
    }
    period += std::clamp(sample->time_correction, -0.2 * period, 0.2 * period);
    // The residual has an error that is quadratic in `time_correction`.
    const double residual_uncertainty =
        50 * sample->diameter * std::pow(sample->time_correction / period, 2);
    if (residual > std::max(residual_uncertainty, closed_sample ? 0 : closure_tolerance / 2)) {
      if (residual / sample->diameter > 0.9 * min_residual && ++failure_count > 4) {
        return closed_sample;
      }
      min_residual = std::min(min_residual, residual / sample->diameter);
      Vector increment =
          -make_return_map_solver(sample->derivative, sample->widths).solve(sample->residual);
      const double step_norm = compute_relative_norm(increment, sample->widths);
      if (step_norm == 0) return closed_sample;
      increment = std::min(1.0, 0.25 * sample->diameter / step_norm) * increment;
      point = geometry_.project_point(point + sample->basis * increment);
      period +=
          std::clamp(sample->time_correction_gradient.dot(increment), -0.2 * period, 0.2 * period);
    } else if (sample->is_sliding && std::abs(sample->time_correction) < 1e-6 * period) {
      // The remaining error is normal to the face of the start point, so only the flow can reduce
      // it.
      point = sample_orbit(*sample, direction, 1).back();
    }
    if (period > 3 * initial_period || period < initial_period / 3) return std::nullopt;
  }
  return std::nullopt;
}

OdeIntegrator ShootingSolver::make_interpolator(const ReturnMapSample& sample,
                                                double direction) const {
  const auto evaluate_velocity = [this, direction](const Vector& point) -> Vector {
    return direction * field_(point);
  };
  return make_orbit_integrator(geometry_, evaluate_velocity, sample.point, 1e-10);
}

std::vector<Vector> ShootingSolver::sample_orbit(const ReturnMapSample& sample, double direction,
                                                 size_t interval_count) {
  OdeIntegrator integrator = make_interpolator(sample, direction);
  std::vector<Vector> points;
  for (size_t k = 0; k <= interval_count; ++k) {
    points.push_back(
        integrator.sample_state(sample.period * k / interval_count, sample.period, kMaxTraceSteps));
  }
  step_count_ += integrator.step_count();
  return points;
}

// Returns the number of revolutions of the same cycle within sample.period.
int ShootingSolver::count_revolutions(const ReturnMapSample& sample, double direction) {
  constexpr int kMaxRevolutions = 64;
  OdeIntegrator integrator = make_interpolator(sample, direction);
  int revolution_count = kMaxRevolutions;
  while (revolution_count > 1 &&
         !(geometry_.compute_distance(integrator.sample_state(sample.period / revolution_count,
                                                              sample.period, kMaxTraceSteps),
                                      sample.point) < 1e-5 * sample.diameter)) {
    --revolution_count;
  }
  step_count_ += integrator.step_count();
  return revolution_count;
}

// Returns nullopt if Newton's method keeps returning to a multiple of the period.
std::optional<ReturnMapSample> ShootingSolver::converge_to_minimal_period(Vector point,
                                                                          double period,
                                                                          double direction) {
  constexpr int kMaxReductions = 8;
  for (int reduction = 0; reduction <= kMaxReductions; ++reduction) {
    std::optional<ReturnMapSample> sample = solve_periodic_orbit(point, period, direction);
    if (!sample) break;
    const int revolution_count = count_revolutions(*sample, direction);
    if (revolution_count == 1) return sample;
    point = sample->point;
    period = sample->period / revolution_count;
  }
  return std::nullopt;
}

Cycle ShootingSolver::analyze_cycle(const ReturnMapSample& sample, double direction) {
  // Estimate the error of the derivative from its variation within the cycle's position error.
  const size_t multiplier_count = sample.widths.size();
  const Vector position_error =
      make_return_map_solver(sample.derivative, sample.widths).inverse().cwiseAbs() *
      (compute_closure_tolerance(sample, kFineTolerance) * sample.widths);
  Matrix error(multiplier_count, multiplier_count);
  const double error_floor =
      (sample.is_sliding ? 1e-5 : 1e-10) * compute_error_growth(sample.derivative, sample.widths);
  for (size_t i = 0; i < multiplier_count; ++i) {
    for (size_t j = 0; j < multiplier_count; ++j) {
      error(i, j) = error_floor * sample.widths[i] / sample.widths[j];
    }
  }
  if (!sample.is_sliding) {
    const std::optional<ReturnMapSample> perturbed_sample = return_map_.evaluate_return_map(
        geometry_.project_point(sample.point + sample.basis * position_error),
        sample.period + sample.time_correction_gradient.dot(position_error), direction,
        kFineTolerance);
    if (perturbed_sample && perturbed_sample->widths.size() == sample.widths.size() &&
        perturbed_sample->widths == sample.widths &&
        perturbed_sample->section_index == sample.section_index) {
      error += (perturbed_sample->derivative - sample.derivative).cwiseAbs();
    }
  }
  const Spectrum spectrum = compute_spectrum(sample.derivative, error);

  std::vector<size_t> order = make_index_range(multiplier_count);
  std::ranges::sort(order, {},
                    [&](size_t k) { return std::pair(-std::abs(spectrum.values[k]), k); });
  Cycle cycle{sample.point, sample.period + sample.time_correction};
  std::vector<double> margins;
  for (const size_t k : order) {
    cycle.multipliers.push_back(spectrum.values[k]);
    margins.push_back(std::max(spectrum.margins[k],
                               sample.is_sliding ? kSlidingNeutralTolerance : kNeutralTolerance));
  }
  // Recover a multiplier that is below the error floor from the determinant, the product of all of
  // them.
  if (multiplier_count > 0 && std::isfinite(sample.determinant) &&
      std::abs(cycle.multipliers.back()) < 1e4 * error_floor) {
    Complex multiplier_product = 1;
    for (size_t k = 0; k + 1 < multiplier_count; ++k) multiplier_product *= cycle.multipliers[k];
    if (multiplier_count == 1 ||
        std::abs(cycle.multipliers[multiplier_count - 2]) >= 1e4 * error_floor) {
      cycle.multipliers.back() = sample.determinant / multiplier_product.real();
    }
  }

  cycle.is_hyperbolic = true;
  cycle.stability_test = {true, "largest modulus - 1", -1, error_floor};
  for (size_t k = 0; k < multiplier_count; ++k) {
    const double excess = std::abs(cycle.multipliers[k]) - 1;
    const bool is_conclusive = std::abs(excess) > margins[k];
    cycle.is_hyperbolic &= is_conclusive;
    if (direction < 0) cycle.multipliers[k] = 1.0 / std::conj(cycle.multipliers[k]);
    if (is_conclusive && excess * direction > 0) cycle.stability_test.passed = false;
    if (!is_conclusive && cycle.stability_test.passed == true) cycle.stability_test.passed.reset();
    if (k == (direction > 0 ? 0 : multiplier_count - 1)) {
      cycle.stability_test.value = std::abs(cycle.multipliers[k]) - 1;
      cycle.stability_test.threshold = margins[k];
    }
  }
  if (direction < 0) std::ranges::reverse(cycle.multipliers);
  // Each active constraint collapses one direction, whose multiplier is 0.
  cycle.multipliers.resize(geometry_.compute_dimension() - 1);
  return cycle;
}

// Selects the start point and time direction with the least error growth, which give the most
// accurate multipliers. The candidate start is a point of high speed away from the lower bounds.
void ShootingSolver::improve_conditioning(ReturnMapSample& sample, double& direction) {
  const auto compute_start_score = [&](const Vector& point) {
    const double speed = compute_relative_norm(field_(point), geometry_.widths());
    return speed *
           std::min(1.0, (point - geometry_.low()).cwiseQuotient(geometry_.widths()).minCoeff());
  };
  const Vector start =
      std::ranges::max(sample_orbit(sample, direction, 24), {}, compute_start_score);
  for (const double time_direction : {1, -1}) {
    const std::optional<ReturnMapSample> candidate =
        solve_periodic_orbit(start, sample.period, time_direction);
    if (candidate &&
        compute_error_growth(candidate->derivative, candidate->widths) <
            compute_error_growth(sample.derivative, sample.widths) &&
        geometry_.compute_distance(candidate->point, start) < 1e-3 * sample.diameter) {
      sample = *candidate;
      direction = time_direction;
    }
  }
}

std::optional<ClosedOrbit> ShootingSolver::close_orbit(const Vector& point, double period,
                                                       double direction, bool accept_neutral) {
  std::optional<ReturnMapSample> sample = converge_to_minimal_period(point, period, direction);
  if (!sample) return std::nullopt;
  const double neutral_tolerance =
      sample->is_sliding ? kSlidingNeutralTolerance : 3 * kNeutralTolerance;
  const bool is_neutral =
      std::ranges::any_of(compute_eigenpairs(sample->derivative), [&](const Eigenpair& eigenpair) {
        return std::abs(eigenpair.value - 1.0) < neutral_tolerance;
      });
  if (is_neutral && !accept_neutral) return std::nullopt;

  if (compute_error_growth(sample->derivative, sample->widths) > 30 && !sample->is_sliding) {
    improve_conditioning(*sample, direction);
  }
  std::vector<Vector> orbit = sample_orbit(*sample, direction, kOrbitPointCount);
  if (!orbit.back().allFinite()) return std::nullopt;
  ClosedOrbit closed_orbit{analyze_cycle(*sample, direction), is_neutral};
  if (direction < 0) std::ranges::reverse(orbit);
  orbit.pop_back();
  closed_orbit.cycle.orbit = std::move(orbit);

  return closed_orbit;
}

}  // namespace gradplay
