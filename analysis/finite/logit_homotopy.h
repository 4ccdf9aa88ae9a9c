// Finds one equilibrium of a game with any number of players, as the limit of logit equilibria of
// growing precision (Turocy, 2005). A random prior makes the path regular with probability 1.
#pragma once

#include "analysis/finite/finite_game.h"

namespace gradplay::finite {

// Returns a profile that passes the regret test, or nullopt at the work limit. Interchangeable
// members of a group play the same strategy in it.
std::optional<Vector> follow_logit_homotopy(const FiniteGame& game);

}  // namespace gradplay::finite
