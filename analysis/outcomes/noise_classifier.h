// Classifies noisy replicas. The limit of the noise-free dynamics is only a candidate: it is the
// outcome if sample paths of the actual rules stay concentrated at it. Otherwise the paths may have
// a stationary distribution. Replicas with the same candidate share their sample paths.
#pragma once

#include <span>
#include <vector>

#include "analysis/outcomes/continued_orbit.h"
#include "analysis/outcomes/outcome.h"

namespace gradplay {

// `orbits` are the continuations under `dynamics`. Returns one outcome for each.
std::vector<ReplicaOutcome> classify_noisy_replicas(const RunModel& model, DynamicsKind dynamics,
                                                    std::span<const ContinuedOrbit> orbits);

}  // namespace gradplay
