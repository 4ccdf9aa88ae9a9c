// Groups the extreme equilibria of a two-player game into maximal convex sets of equilibria, and
// those into connected components.
#pragma once

#include "analysis/finite/best_reply_polytope.h"
#include "analysis/finite/equilibrium_set.h"

namespace gradplay::finite {

struct ExtremeEquilibrium {
  Vector profile;
  LabelSet support, best_replies;  // of all players
};

// Returns nullopt if `budget` is exhausted or there are too many sets.
std::optional<std::vector<EquilibriumSet>> find_maximal_nash_subsets(
    const std::vector<ExtremeEquilibrium>& equilibria, OperationBudget& budget);

}  // namespace gradplay::finite
