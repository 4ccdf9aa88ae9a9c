// Statistics of an orbit's embedded point over a window of consecutive steps.
//
// The moments are weighted Birkhoff averages: the step at fraction t of the window has the weight
// (4 t (1 - t))^8. On a periodic or quasi-periodic orbit of a map, their error over N revolutions
// is then O(N^-9) instead of O(1/N) (Das, Saiki, Sander and Yorke, "Quantitative quasiperiodicity",
// 2017).
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "analysis/dynamics/dynamical_system.h"

namespace gradplay {

inline constexpr int64_t kMaxPeriod = 1024;

struct WindowStatistics {
  int64_t step_count = 0;
  double start_clock = 0, end_clock = 0;
  // One element for each embedded coordinate.
  Vector low, high;  // ignoring NaNs
  Vector end_point;
  Vector mean, deviation;
  Vector path_length;
  // Of a map: the closest return to the window's first point within kMaxPeriod steps, in the given
  // scale.
  int64_t return_step_count = 0;
  double return_distance = INFINITY;
  double speed_ratio = 1;  // of a flow: its lowest speed divided by its highest

  Vector get_range() const { return high - low; }
  // Returns the path length in units of twice the range, in the coordinate that moves most.
  double count_revolutions(const Vector& scale) const;
};

Step build_window_accumulators(const DynamicalSystem& system);

// Advances `states` in place. `return_scales` has the scale of the return distance for each state.
std::vector<WindowStatistics> simulate_windows(const DynamicalSystem& system,
                                               std::span<Vector> states,
                                               std::span<const Vector> return_scales,
                                               int64_t step_count);

// Returns the range of each coordinate in `window`, plus a floor that makes a coordinate negligible
// if it converges while others oscillate. `scale` is the range over the whole orbit.
Vector compute_amplitudes(const WindowStatistics& window, const Vector& scale);
// Returns the largest difference between the means or deviations of `a` and `b`, in `amplitudes`.
double compute_moment_distance(const WindowStatistics& a, const WindowStatistics& b,
                               const Vector& amplitudes);

}  // namespace gradplay
