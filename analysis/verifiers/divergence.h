// Verifies that an orbit which grows too slowly to overflow is unbounded. The orbit is extrapolated
// to 2, 4, 8, ... times its last displacement, and must not move inwards at any of these distances.
#pragma once

#include "analysis/dynamics/flow_systems.h"
#include "analysis/verifiers/certificate.h"

namespace gradplay {

inline constexpr double kOverflowMagnitude = 1e100;

struct DivergenceCandidate {
  Vector earlier_state, state;
  Vector origin, scale;    // of the embedded point
  int64_t step_count = 0;  // of each window that measures the motion
};

// If a step is lost in rounding, the velocity of `flows` decides. It may be null.
Certificate verify_divergence(const DynamicalSystem& system, const FlowSystems* flows,
                              const DivergenceCandidate& candidate);

}  // namespace gradplay
