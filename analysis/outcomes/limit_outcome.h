// Turns the limit of a continuation into the outcome of its run.
#pragma once

#include <span>
#include <vector>

#include "analysis/outcomes/continued_orbit.h"
#include "analysis/outcomes/outcome.h"

namespace gradplay {

// Continues `trajectories` under `dynamics`, which `model` must have, and finds their limits.
std::vector<ContinuedOrbit> continue_replicas(
    const RunModel& model, DynamicsKind dynamics,
    std::span<const SampledTrajectory* const> trajectories);

// Tests whether the run of `orbit` has reached its limit.
TestResult test_run_arrival(const RunModel& model, const ContinuedOrbit& orbit);

// Returns `limit` with `arrival_test` as further evidence. If the test fails, the outcome is
// undecided and `limit` is only its heading.
ReplicaOutcome make_outcome(const Certificate& limit, TestResult arrival_test);
inline ReplicaOutcome make_outcome(const RunModel& model, const ContinuedOrbit& orbit) {
  return orbit.limit.is_verified() ? make_outcome(orbit.limit, test_run_arrival(model, orbit))
                                   : ReplicaOutcome{orbit.limit};
}

}  // namespace gradplay
