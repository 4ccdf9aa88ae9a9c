// The conditions of Mazumdar and Ratliff's theorem 4 on the map x - step ω(x): that each step is
// below 1/L, and that the map preserves the space.
#pragma once

#include "analysis/claims/counterexamples.h"
#include "analysis/claims/step_schedule.h"
#include "analysis/claims/symbolic_field.h"

namespace gradplay {

// Returns whether ω is continuous on the search box, and the norm of Dω is below `limit` there.
// Throws AlgebraError.
bool prove_lipschitz_bound(SymbolicField& field, double limit);

// `field` is null if ω has no normal form.
Claim test_lipschitz_condition(SymbolicField* field, const LipschitzWitness& largest_slope,
                               const StepScheduleProperties& schedule);

Claim test_space_invariance(const GameInstance& instance, const StepScheduleProperties& schedule);

}  // namespace gradplay
