// Finds the pure Nash equilibria of a finite game with any number of players.
#pragma once

#include "analysis/finite/equilibrium_set.h"
#include "analysis/finite/finite_game.h"

namespace gradplay::finite {

// Tests every pure profile, or in a large game one for each distribution of a symmetric group's
// members over its actions. Returns an empty list without `has_all_pure` if there are too many.
EquilibriumList enumerate_pure_equilibria(const FiniteGame& game);

// Lets the blocks switch to best replies in turn, which terminates in a potential game. Returns the
// final profile, or nullopt at the work limit.
std::optional<Vector> iterate_best_replies(const FiniteGame& game);

}  // namespace gradplay::finite
