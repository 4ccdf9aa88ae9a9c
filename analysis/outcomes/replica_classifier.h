// Gives each replica of a batch its outcome: selects the dynamics that describe the run, finds
// their limit, checks that the run reached it, and tests a limit point for equilibrium. The result
// depends only on the batch, so batches can be classified concurrently.
#pragma once

#include <span>
#include <vector>

#include "analysis/outcomes/continued_orbit.h"
#include "analysis/outcomes/outcome.h"

namespace gradplay {

std::vector<ReplicaOutcome> classify_replicas(const RunModel& model,
                                              std::span<const SampledTrajectory> trajectories);

}  // namespace gradplay
