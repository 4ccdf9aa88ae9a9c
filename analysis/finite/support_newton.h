// Computes an equilibrium with a given support from a nearby profile.
#pragma once

#include "analysis/finite/finite_game.h"

namespace gradplay::finite {

// Solves the indifference conditions on the support of `start` by the Gauss-Newton method. If they
// are underdetermined, it returns a nearby solution, and adds the conditions of the unplayed
// actions that would be better. Returns nullopt unless the result has the support of `start` and
// passes the regret test.
std::optional<Vector> refine_on_support(const FiniteGame& game, const Vector& start,
                                        OperationBudget& budget);

}  // namespace gradplay::finite
