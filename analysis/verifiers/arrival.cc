#include "analysis/verifiers/arrival.h"

#include <algorithm>

#include "analysis/verifiers/stationary_distribution.h"

namespace gradplay {
namespace {

size_t find_tail_start(const ArrivalQuery& query) {
  return query.trajectory.find_sample_index(query.is_noisy ? 0.75 : 31.0 / 32);
}

double get_duration(const Certificate& limit, const SampledTrajectory& trajectory) {
  return limit.is_flow ? trajectory.times.back() : trajectory.rounds.back();
}

TestResult test_point_arrival(const Certificate& limit, const ArrivalQuery& query,
                              const Tolerances& tolerances) {
  const SampledTrajectory& trajectory = query.trajectory;
  const Vector point = query.embedding.embed_actions(limit.point);
  // Under noise, the greatest distance is taken early, before rare bursts.
  Vector max_distances = trajectory.compute_max_distances(
      point,
      query.is_noisy ? trajectory.find_sample_index(1.0 / 32) + 1 : trajectory.sample_count());
  Vector distances = trajectory.compute_rms_distances(point, find_tail_start(query));
  const int64_t size = limit.uncertainty.size();
  if (limit.reason == ReasonCode::kFixedPoint) {
    distances.head(size) = (distances.head(size) - limit.uncertainty).cwiseMax(0);
  }
  return test_at_most("final distance, relative to the greatest",
                      compute_relative_norm(distances, max_distances), tolerances.arrival);
}

TestResult test_orbit_arrival(const Certificate& limit, const ArrivalQuery& query,
                              const Tolerances& tolerances) {
  constexpr size_t kMaxSampleCount = 16;
  constexpr double kMinRangeFraction = 0.1;
  const SampledTrajectory& trajectory = query.trajectory;
  const double duration = get_duration(limit, trajectory);
  const Vector half_widths = compute_half_widths(limit, trajectory, query.is_noisy);
  const WindowStatistics& window = query.windows.back();
  const double period = !std::isnan(limit.period) ? limit.period
                                                  : (window.end_clock - window.start_clock) /
                                                        window.count_revolutions(half_widths);
  TestResult test = test_at_least("revolutions in the run", duration / period, 1);
  if (test.passed != true) return test;

  if (limit.samples.size() == 0) {
    // A quiet phase also lies inside the bounding box.
    auto [low, high] =
        trajectory.compute_bounds(trajectory.find_sample_index(0.5), trajectory.sample_count());
    for (const WindowStatistics& early_window : query.windows) {
      if (early_window.end_clock - query.windows[0].start_clock > duration / 8) break;
      low = low.cwiseMin(early_window.low);
      high = high.cwiseMax(early_window.high);
    }
    test = test_at_least("late range, relative to that of the limit set",
                         compute_relative_norm(high - low, 2 * half_widths), kMinRangeFraction);
    if (test.passed != true) return test;
  }
  const size_t first_sample = find_tail_start(query);
  const size_t stride = (trajectory.sample_count() - first_sample - 1) / kMaxSampleCount + 1;
  std::vector<double> distances;
  for (size_t k = first_sample; k < trajectory.sample_count(); k += stride) {
    distances.push_back(
        compute_orbit_distance(limit, trajectory.get_embedded_point(k), half_widths));
  }
  return test_at_most("final distance, in half-widths of the limit set", compute_median(distances),
                      query.is_noisy ? tolerances.noisy_orbit_distance : tolerances.arrival);
}

// Some coordinate that keeps moving must be growing, and must have moved as far as its initial
// value.
TestResult test_divergence_arrival(const ArrivalQuery& query, const Tolerances& tolerances) {
  const SampledTrajectory& trajectory = query.trajectory;
  const Vector range = trajectory.compute_coordinate_scales();
  const auto [low, high] =
      trajectory.compute_bounds(0, std::max<size_t>(trajectory.find_sample_index(0.5), 1));
  const Vector growth = range.cwiseQuotient(compute_scale(low, high));
  const double min_growth = query.is_noisy ? 1.5 : 1 + tolerances.arrival / 2;
  double max_displacement = 0;
  for (int64_t i = 0; i < range.size(); ++i) {
    const bool is_moving = std::ranges::any_of(query.windows, [&](const WindowStatistics& window) {
      return !(window.high[i] - window.low[i] < tolerances.arrival * range[i]);
    });
    if (!is_moving || growth[i] < min_growth) continue;
    const double initial_size = (growth.array() >= min_growth)
                                    .select(trajectory.get_embedded_point(0).array().abs(), 0)
                                    .maxCoeff();
    max_displacement = std::max(max_displacement, std::min(range[i] / initial_size, 1e300));
  }
  return test_at_least("range of a growing coordinate, relative to the initial actions",
                       max_displacement, 1);
}

}  // namespace

Vector compute_half_widths(const Certificate& limit, const SampledTrajectory& trajectory,
                           bool is_noisy) {
  const Vector max_distances =
      trajectory.compute_max_distances((limit.low + limit.high) / 2, trajectory.sample_count());
  const Vector half_widths = (limit.high - limit.low) / 2;
  return (half_widths.array() <= 1e-6 * max_distances.array())
      .select((is_noisy ? 3 : 1) * max_distances, half_widths);
}

double compute_orbit_distance(const Certificate& limit, const Vector& embedded_point,
                              const Vector& half_widths) {
  if (limit.samples.size() == 0) {
    return compute_relative_norm(
        (limit.low - embedded_point).cwiseMax(embedded_point - limit.high).cwiseMax(0),
        half_widths);
  }
  double min_distance = INFINITY;
  for (int64_t k = 0; k < limit.samples.rows(); ++k) {
    double distance = 0;
    for (int64_t i = 0; i < embedded_point.size() && distance < min_distance; ++i) {
      distance =
          std::max(distance, std::abs(limit.samples(k, i) - embedded_point[i]) / half_widths[i]);
    }
    min_distance = std::min(min_distance, distance);
  }
  return min_distance;
}

TestResult test_arrival(const Certificate& limit, const ArrivalQuery& query,
                        const Tolerances& tolerances) {
  switch (limit.kind) {
    case OutcomeKind::kPoint:
      return test_point_arrival(limit, query, tolerances);
    case OutcomeKind::kDiverged:
      return test_divergence_arrival(query, tolerances);
    case OutcomeKind::kHeteroclinic:
      return test_at_least(
          "duration of the run, relative to its first loop",
          get_duration(limit, query.trajectory) / limit.heteroclinic_cycle->first_loop_clock, 1);
    default:
      return test_orbit_arrival(limit, query, tolerances);
  }
}

}  // namespace gradplay
