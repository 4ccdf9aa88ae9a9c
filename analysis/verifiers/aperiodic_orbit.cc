#include "analysis/verifiers/aperiodic_orbit.h"

#include <algorithm>

namespace gradplay {
namespace {

constexpr size_t kTrendWindowCount = 4;

double get_period(const WindowStatistics& window, const Vector& scale) {
  return (window.end_clock - window.start_clock) / window.count_revolutions(scale);
}

// Returns the largest factor by which the range of a coordinate grew in each of the last doublings.
double measure_range_growth(std::span<const WindowStatistics> windows) {
  Vector min_growth = Vector::Constant(windows[0].low.size(), INFINITY);
  for (size_t k = 1; k < windows.size(); ++k) {
    const Vector growth =
        windows[k].get_range().cwiseQuotient(windows[k - 1].get_range().cwiseMax(1e-300));
    const Vector deviation_growth =
        windows[k].deviation.cwiseQuotient(windows[k - 1].deviation.cwiseMax(1e-300));
    min_growth = min_growth.cwiseMin(growth).cwiseMin(deviation_growth);
  }
  return compute_max_norm(min_growth);
}

// Returns the last change in a mean or deviation whose changes keep their sign and grow with the
// window, as on a slow spiral.
double measure_trend(std::span<const WindowStatistics> windows, const Vector& amplitudes) {
  constexpr double kMinChangeRatio = 1.3;
  double trend = 0;
  for (const auto moment : {&WindowStatistics::mean, &WindowStatistics::deviation}) {
    for (int64_t i = 0; i < amplitudes.size(); ++i) {
      const auto get_change = [&](size_t k) {
        return (windows[k].*moment)[i] - (windows[k - 1].*moment)[i];
      };
      const size_t last = windows.size() - 1;
      if (get_change(last) / get_change(last - 1) > kMinChangeRatio &&
          get_change(last - 1) / get_change(last - 2) > kMinChangeRatio) {
        trend = std::max(trend, std::abs(get_change(last)) / amplitudes[i]);
      }
    }
  }
  return trend;
}

}  // namespace

std::optional<Certificate> find_unsteady_motion(std::span<const WindowStatistics> windows,
                                                const Vector& scale, const Tolerances& tolerances) {
  if (windows.size() < kTrendWindowCount) return Certificate{.reason = ReasonCode::kWorkLimit};
  Certificate certificate;
  if (!certificate.require(test_at_least("revolutions in the last window",
                                         windows.back().count_revolutions(scale),
                                         tolerances.min_revolution_count))) {
    return certificate.reject(ReasonCode::kTooSlow);
  }
  if (!certificate.require(test_at_most("growth of the range in each of three doublings",
                                        measure_range_growth(windows.last(kTrendWindowCount)),
                                        tolerances.sustained_growth))) {
    return certificate.reject(ReasonCode::kDrifting);
  }
  double min_slowing = INFINITY;
  for (size_t k = windows.size() - kTrendWindowCount + 1; k < windows.size(); ++k) {
    min_slowing =
        std::min(min_slowing, get_period(windows[k], scale) / get_period(windows[k - 1], scale));
  }
  if (!certificate.require(test_at_most("growth of the mean period in each of three doublings",
                                        min_slowing, tolerances.sustained_slowing))) {
    return certificate.reject(ReasonCode::kDrifting);
  }
  return std::nullopt;
}

Certificate verify_aperiodic_orbit(std::span<const WindowStatistics> windows, const Vector& scale,
                                   const LyapunovExponents& exponents, double step_error,
                                   const Tolerances& tolerances) {
  if (auto failure = find_unsteady_motion(windows, scale, tolerances)) return *failure;
  const WindowStatistics& window = windows.back();
  const WindowStatistics& previous = windows[windows.size() - 2];
  const ExponentEstimate& exponent = exponents.largest;
  Certificate certificate{.low = window.low.cwiseMin(previous.low),
                          .high = window.high.cwiseMax(previous.high),
                          .exponents = exponents};
  if (const auto& transverse = exponents.transverse;
      transverse && std::abs(transverse->value) > transverse->error) {
    certificate.is_attracting = transverse->value < 0;
  }
  const double chaos_threshold =
      std::max(exponent.error, tolerances.min_log_separation / exponent.duration);
  if (exponent.value > exponent.error) {
    if (!certificate.require(
            test_at_least("largest Lyapunov exponent", exponent.value, chaos_threshold))) {
      return certificate.reject(ReasonCode::kNoCertificate);
    }
    certificate.kind = OutcomeKind::kChaotic;
    certificate.reason = ReasonCode::kPositiveExponent;
    return certificate;
  }

  const Vector amplitudes = compute_amplitudes(window, scale);
  if (!certificate.require(test_at_most("drift between two windows, in amplitudes",
                                        compute_moment_distance(previous, window, amplitudes),
                                        tolerances.recurrent_drift)) ||
      !certificate.require(test_at_most(
          "drift that grows with the window, in amplitudes", measure_trend(windows, amplitudes),
          tolerances.trend_drift + step_error * static_cast<double>(window.step_count)))) {
    return certificate.reject(ReasonCode::kDrifting);
  }
  if (!certificate.require(test_at_most("magnitude of the largest Lyapunov exponent",
                                        std::abs(exponent.value), exponent.error))) {
    return certificate.reject(exponent.value < 0 ? ReasonCode::kLongPeriod
                                                 : ReasonCode::kNoCertificate);
  }
  if (!certificate.require(test_at_most("error of the exponent, per revolution",
                                        exponent.error * get_period(window, scale),
                                        tolerances.zero_exponent_error))) {
    return certificate.reject(ReasonCode::kTooSlow);
  }
  certificate.kind = OutcomeKind::kRecurrent;
  certificate.reason = ReasonCode::kZeroExponent;
  return certificate;
}

}  // namespace gradplay
