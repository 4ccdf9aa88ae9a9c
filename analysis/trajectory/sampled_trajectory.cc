#include "analysis/trajectory/sampled_trajectory.h"

#include <algorithm>
#include <cmath>

namespace gradplay {

Vector SampledTrajectory::get_embedded_point(size_t sample_index) const {
  return embedded_points.row(sample_index);
}

size_t SampledTrajectory::find_sample_index(double fraction) const {
  return std::ranges::lower_bound(rounds, fraction * rounds.back()) - rounds.begin();
}

std::pair<Vector, Vector> SampledTrajectory::compute_bounds(size_t first_sample,
                                                            size_t end_sample) const {
  Vector low = get_embedded_point(first_sample);
  Vector high = low;
  for (size_t k = first_sample + 1; k < end_sample; ++k) {
    for (int64_t i = 0; i < low.size(); ++i) {
      low[i] = std::min(low[i], embedded_points(k, i));
      high[i] = std::max(high[i], embedded_points(k, i));
    }
  }
  return {low, high};
}

Vector compute_scale(const Vector& low, const Vector& high) {
  const double max_magnitude = std::max(compute_max_norm(low), compute_max_norm(high));
  Vector scale = high - low;
  for (double& element : scale) element += 1e-13 * max_magnitude + 1e-290;
  return scale;
}

Vector SampledTrajectory::compute_coordinate_scales() const {
  const auto [low, high] = compute_bounds(0, sample_count());
  return compute_scale(low, high);
}

Vector SampledTrajectory::compute_max_distances(const Vector& embedded_point,
                                                size_t end_sample) const {
  auto [low, high] = compute_bounds(0, end_sample);
  const double max_magnitude = std::max(compute_max_norm(low), compute_max_norm(high));
  for (int64_t i = 0; i < embedded_point.size(); ++i) {
    high[i] = std::max(high[i] - embedded_point[i], embedded_point[i] - low[i]);
    // The margin makes distances at the level of rounding error negligible relative to the result.
    high[i] += 1e-10 * std::abs(embedded_point[i]) + 1e-13 * max_magnitude + 1e-290;
  }
  return high;
}

Vector SampledTrajectory::compute_rms_distances(const Vector& embedded_point,
                                                size_t first_sample) const {
  const Matrix offsets = embedded_points.bottomRows(sample_count() - first_sample).rowwise() -
                         embedded_point.transpose();
  return offsets.cwiseAbs2().colwise().mean().cwiseSqrt();
}

}  // namespace gradplay
