// Verifies that an orbit converges to a cycle of a flow, or to an invariant circle of a map with
// small steps, by the shooting method: Newton's method on a Poincaré map, whose eigenvalues are the
// Floquet multipliers.
#pragma once

#include "analysis/verifiers/certificate.h"
#include "analysis/verifiers/tolerances.h"

namespace gradplay {

struct ClosedCandidate {
  Vector state;                // on the orbit
  Vector scale;                // the amplitude of each tangent coordinate
  int64_t max_step_count = 0;  // of the search for a return
  int64_t stride = 1;          // the forcing period of a map
  bool is_final = false;       // see PeriodicCandidate
};

// The certificate is a `cycle` with its minimal period, or `recurrent` if the orbit closes and has
// a neutral multiplier.
Certificate verify_closed_orbit(const DynamicalSystem& system, const ClosedCandidate& candidate,
                                const Tolerances& tolerances);

}  // namespace gradplay
