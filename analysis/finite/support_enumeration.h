// Finds the equilibria of a small game with any number of players, one support at a time.
#pragma once

#include "analysis/finite/equilibrium_set.h"
#include "analysis/finite/finite_game.h"

namespace gradplay::finite {

// Returns nullopt if the game has too many supports. The list is complete if subdivision proves
// that every support has only regular solutions. Any other support is sampled by the Gauss-Newton
// method, and its continua become sets of samples.
std::optional<EquilibriumList> enumerate_supports(const FiniteGame& game);

}  // namespace gradplay::finite
