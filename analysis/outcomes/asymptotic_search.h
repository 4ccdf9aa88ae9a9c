// Proposes the limits that only the whole continuation of an orbit can show: slow convergence, a
// heteroclinic cycle, slow divergence, chaos and recurrence.
#pragma once

#include <span>

#include "analysis/outcomes/continued_orbit.h"

namespace gradplay {

// Calls search_limits(), and then tries those kinds for the orbits that it leaves undecided.
void find_limits(const RunModel& model, std::span<ContinuedOrbit> orbits);

// Returns a point certificate if `epochs` converge to a critical point of the replica's game.
Certificate verify_critical_tail(const RunModel& model, int64_t replica,
                                 std::span<const Epoch> epochs, const Vector& scale);

}  // namespace gradplay
