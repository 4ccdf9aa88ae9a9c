#include "analysis/verifiers/orbit_path.h"

#include <algorithm>

#include "analysis/dynamics/orbit_batch.h"

namespace gradplay {
namespace {

constexpr double kSpacing = 0.04;
constexpr double kReturnRadius = 0.15;
constexpr size_t kMaxPointCount = 1 << 17;

}  // namespace

OrbitPath::OrbitPath(const DynamicalSystem& system, const Vector& state, const Vector& scale,
                     int64_t step_count, const RestHandler& handle_rest, double rest_speed) {
  OrbitBatch batch(system, state);
  Vector current_state = state;
  Vector position = batch.get_embedded_point().cwiseQuotient(scale);
  points_.push_back({position, batch.get_clock(), 0, INFINITY, state});
  double max_speed = 0;
  int64_t stride = 1;
  while (step_count > 0 && points_.size() < kMaxPointCount) {
    batch.advance(stride);
    Vector next_position = batch.get_embedded_point().cwiseQuotient(scale);
    const double distance = (next_position - position).norm();
    if (!std::isfinite(distance)) return;
    if (distance > 2 * kSpacing && stride > 1) {
      batch.set_state(current_state);
      stride = (stride + 3) / 4;
      continue;
    }
    step_count -= stride;
    const double duration = batch.get_clock() - current_state[DynamicalSystem::kClockIndex];
    const Vector previous_state = std::exchange(current_state, batch.get_state());
    if (!handle_rest && duration > 0 && !system.is_time_dependent() &&
        previous_state(system.tangent_indices()) == current_state(system.tangent_indices())) {
      return;
    }
    position = std::move(next_position);
    end_clock_ = batch.get_clock();
    if (duration == 0) continue;
    // A stride stays short enough to resolve the time between two points.
    if (distance > kSpacing / 2) stride = (stride + 1) / 2;
    if (8 * duration < batch.get_clock() - points_.back().clock) stride *= 2;

    const double speed = distance / duration;
    max_speed = std::max(max_speed, speed);
    PathPoint& last = points_.back();
    if (speed < last.min_speed) {
      last.min_speed = speed;
      last.slowest_state = current_state;
    }
    if (const double chord = (position - last.position).norm(); chord >= kSpacing) {
      points_.push_back({position, batch.get_clock(), last.length + chord, speed, current_state});
    }
    if (handle_rest && speed < rest_speed * max_speed) {
      if (!handle_rest(current_state, *this)) return;
      batch.set_state(current_state);
      position = batch.get_embedded_point().cwiseQuotient(scale);
      stride = 1;
    }
  }
}

size_t OrbitPath::find_point(double clock) const {
  return std::max<size_t>(
             std::ranges::upper_bound(points_, clock, {}, &PathPoint::clock) - points_.begin(), 1) -
         1;
}

std::optional<PathLoop> OrbitPath::find_loop(size_t index) const {
  const Vector& centre = points_[index].position;
  const auto get_distance = [&](size_t k) { return (points_[k].position - centre).norm(); };
  // Walks backwards while `condition` holds at the previous point.
  const auto skip_points = [&](size_t k, const auto& condition) {
    while (k > 0 && condition(get_distance(k - 1))) --k;
    return k;
  };
  const auto is_inside = [](double distance) { return distance <= kReturnRadius; };
  const size_t end = skip_points(index, is_inside);
  const size_t excursion =
      skip_points(end, [](double distance) { return distance <= 2 * kReturnRadius; });
  const size_t begin = skip_points(skip_points(excursion, std::not_fn(is_inside)), is_inside);
  if (begin == 0) return std::nullopt;
  return PathLoop{begin, end, points_[end].clock - points_[begin].clock,
                  points_[end].length - points_[begin].length};
}

std::vector<size_t> OrbitPath::find_slow_points(const PathLoop& loop) const {
  constexpr double kMinProminence = 1.2;
  std::vector<size_t> indices;
  for (size_t k = loop.begin; k < loop.end; ++k) {
    bool is_minimum = true;
    for (const int direction : {-1, 1}) {
      double max_speed = 0;
      for (size_t j = k + direction;
           j < points_.size() && std::abs(points_[j].length - points_[k].length) <= kReturnRadius;
           j += direction) {
        is_minimum &= std::pair(points_[k].min_speed, k) < std::pair(points_[j].min_speed, j);
        max_speed = std::max(max_speed, points_[j].min_speed);
      }
      is_minimum &=
          direction < 0 || max_speed == 0 || max_speed > kMinProminence * points_[k].min_speed;
    }
    if (is_minimum) indices.push_back(k);
  }
  return indices;
}

}  // namespace gradplay
