// Verifies that a run has reached the limit that its continuation has. Otherwise the limit is only
// where the run is heading.
#pragma once

#include <span>

#include "analysis/dynamics/window_statistics.h"
#include "analysis/trajectory/sampled_trajectory.h"
#include "analysis/verifiers/certificate.h"
#include "analysis/verifiers/tolerances.h"

namespace gradplay {

struct ArrivalQuery {
  const SampledTrajectory& trajectory;
  const AngleEmbedding& embedding;
  std::span<const WindowStatistics> windows;  // of the continuation
  bool is_noisy = false;
};

// Returns the first test that fails, or else the last one.
TestResult test_arrival(const Certificate& limit, const ArrivalQuery& query,
                        const Tolerances& tolerances);

// Returns the distance from `embedded_point` to the samples of a cycle, or to the bounding box of
// another limit set, in units of `half_widths`.
double compute_orbit_distance(const Certificate& limit, const Vector& embedded_point,
                              const Vector& half_widths);
// Returns half the range of each coordinate on the limit set. A coordinate that is constant there
// has its greatest distance in `trajectory` instead.
Vector compute_half_widths(const Certificate& limit, const SampledTrajectory& trajectory,
                           bool is_noisy);

}  // namespace gradplay
