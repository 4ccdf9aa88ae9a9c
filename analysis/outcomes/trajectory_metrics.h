// Computes the TrajectoryMetrics of outcomes from dense trajectories: time averages, regret, Nash
// gaps, and the tracking error relative to the mean dynamics.
#pragma once

#include <string>
#include <vector>

#include "analysis/outcomes/outcome_aggregator.h"
#include "analysis/trajectory/dense_trajectory.h"

namespace gradplay {

inline constexpr size_t kMaxMeasuredOutcomes = 64;

// Sets `outcome.metrics` in the first kMaxMeasuredOutcomes groups that neither diverged nor left
// the domain, where the run and the game permit it. Returns notes on the metrics for the user.
// `all_trajectories` holds the trajectory of every replica, or is empty if they are not computed
// yet.
std::vector<std::string> add_trajectory_metrics(const RunReplay& run,
                                                std::vector<OutcomeGroup>& groups,
                                                std::vector<DenseTrajectory> all_trajectories);

bool can_measure_metrics(const RunReplay& run);

}  // namespace gradplay
