// Verifies that an orbit approaches a heteroclinic or homoclinic cycle: it repeats one loop of
// saddles or faces, and stays at them ever longer.
//
// If the state resolves the distance from the saddles, as log-weights do, the growth of the loop's
// duration is measured directly. Otherwise rounding soon pins the orbit to a saddle or throws it
// off. The orbit is then displaced inwards each time, and must return to the saddles.
#pragma once

#include <functional>

#include "analysis/verifiers/periodic_orbit.h"

namespace gradplay {

struct HeteroclinicCandidate {
  Vector state;  // early on the orbit, before rounding matters
  Vector scale;  // the range of each embedded coordinate on the orbit
  int64_t step_count = 0;
  // Returns the rest point near a state of the orbit.
  std::function<std::optional<RestPoint>(const Vector& state)> find_saddle;
  // Returns whether the orbit could stay for ever near a state on the boundary of a simplex.
  std::function<bool(const Vector& state)> is_equilibrium;
};

Certificate verify_heteroclinic_cycle(const DynamicalSystem& system,
                                      const HeteroclinicCandidate& candidate,
                                      const Tolerances& tolerances);

}  // namespace gradplay
