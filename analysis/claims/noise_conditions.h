// The conditions of stochastic approximation on the bias, the moments and the tails of the gradient
// noise, from the formulas of the estimates.
#pragma once

#include "analysis/claims/noise_excitation.h"
#include "analysis/claims/step_schedule.h"

namespace gradplay {

// Returns only the condition of excitation if the estimates are exact. `is_field_lipschitz` is
// called only for estimators that probe the cost. Throws AlgebraError.
std::vector<ConvergenceCondition> check_noise_conditions(
    NoiseModel& model, const StepScheduleProperties& schedule,
    const std::vector<ExcitationSite>& sites, const std::function<bool()>& is_field_lipschitz);

}  // namespace gradplay
