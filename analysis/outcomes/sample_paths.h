// Continuations of noisy replicas with independent draws, and the description of their stationary
// distribution.
#pragma once

#include <span>
#include <vector>

#include "analysis/outcomes/continued_orbit.h"

namespace gradplay {

struct SamplePaths {
  // Plays the rules on from the last states of `members` in turn, for up to four run lengths.
  // `paths` is empty if the work allows too few rounds.
  SamplePaths(const RunModel& model, std::span<const ContinuedOrbit* const> members);

  // Returns about `count` embedded points, spread over all paths and times.
  std::vector<Vector> select_points(size_t count) const;

  std::vector<Matrix>
      paths;  // embedded points by row; path p starts from member p modulo their number
  std::vector<Vector> end_states;
  int64_t round_count = 0;
};

// Adds the exponent along a noisy path to a `stationary` certificate. If the noise-free limit of
// `example` under `dynamics` is an attractor, also adds the occupancy of each basin and the
// switching rate.
void describe_distribution(const RunModel& model, DynamicsKind dynamics,
                           const ContinuedOrbit& example, const SamplePaths& samples,
                           Certificate& certificate);

}  // namespace gradplay
