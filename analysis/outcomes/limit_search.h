// The search for the limits of orbits. It follows them over windows that double in length, and
// after each window proposes a point, a period or a closed curve to the verifiers. Its heuristics
// affect only how soon a certificate is found.
#pragma once

#include <span>

#include "analysis/outcomes/continued_orbit.h"

namespace gradplay {

// Sets the `limit` of each orbit that overflows, or that converges to a verified point or cycle
// within the horizon. All orbits must have the same kind of dynamics.
void search_limits(const RunModel& model, std::span<ContinuedOrbit> orbits);

}  // namespace gradplay
