// The players' step sizes as functions of the round: their largest values and their rates of decay.
#pragma once

#include "analysis/algebra/growth_rate.h"
#include "analysis/claims/claim.h"
#include "analysis/field/game_instance.h"

namespace gradplay {

struct StepScheduleProperties {
  std::vector<size_t> learner_blocks;  // the blocks that have a nonzero step size
  // These have an element for each block, which is 0 or empty unless it is a learner.
  Vector max_steps;                              // attained in a round of the run
  std::optional<Vector> upper_bounds;            // proved for every round of the run
  std::vector<std::optional<GrowthRate>> rates;  // empty if the rate is unknown
};

StepScheduleProperties analyze_step_schedule(const GameInstance& instance);

// Returns the claim on all players: a refuted one, or else an undecided one, or else the one whose
// value is nearest to its threshold.
Claim combine_claims(const std::vector<Claim>& claims);
// Returns whether terms of size `rate` have a finite sum, or the negation if `expects_divergence`.
Claim test_series(const std::optional<GrowthRate>& rate, bool expects_divergence = false);

// Returns the conditions that involve only the step sizes.
std::vector<ConvergenceCondition> check_step_conditions(const StepScheduleProperties& schedule);

}  // namespace gradplay
