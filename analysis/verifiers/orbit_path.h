// The path of an orbit as a polyline whose points are about equally far apart, however long the
// orbit rests between them. Lengths are Euclidean, in units of the scale.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "analysis/dynamics/dynamical_system.h"

namespace gradplay {

struct PathPoint {
  Vector position;  // the embedded point, divided by the scale
  double clock = 0;
  double length = 0;     // of the path up to this point
  double min_speed = 0;  // between this point and the next
  Vector slowest_state;  // the state at that speed
};

// One revolution: the path from `begin` enters the same neighbourhood again at `end`.
struct PathLoop {
  size_t begin = 0, end = 0;
  double duration = 0, length = 0;
};

class OrbitPath {
 public:
  // Called with the state when the orbit is almost at rest. It may change the state, and returns
  // whether to continue.
  using RestHandler = std::function<bool(Vector& state, const OrbitPath& path)>;

  // Follows `state` for `step_count` steps. If `handle_rest` is set, it is called whenever the
  // speed falls below `rest_speed` times the greatest speed so far.
  OrbitPath(const DynamicalSystem& system, const Vector& state, const Vector& scale,
            int64_t step_count, const RestHandler& handle_rest = {}, double rest_speed = 0);

  const std::vector<PathPoint>& points() const { return points_; }
  double end_clock() const { return end_clock_; }
  // Returns the index of the last point that the orbit had reached at `clock`.
  size_t find_point(double clock) const;
  // Returns the last loop that passes through point `index`, and ends at or before it.
  std::optional<PathLoop> find_loop(size_t index) const;
  // Returns the indices of the points of `loop` at which the speed has a clear local minimum.
  std::vector<size_t> find_slow_points(const PathLoop& loop) const;

 private:
  std::vector<PathPoint> points_;
  double end_clock_ = 0;
};

}  // namespace gradplay
