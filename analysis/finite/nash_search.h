// Selects the strongest method that a finite game's size allows, and verifies its results.
#pragma once

#include "analysis/finite/equilibrium_set.h"
#include "analysis/finite/finite_game.h"

namespace gradplay::finite {

// Returns nullopt unless all players are finite and have finite costs, and there is no domain.
std::optional<FiniteGame> make_finite_game(const SymbolicGame& game);

// Every point in the result passes the regret test. The sets are in ascending order of support
// size, and components are numbered from 0 in that order.
EquilibriumList find_nash_equilibria(const FiniteGame& game);

}  // namespace gradplay::finite
