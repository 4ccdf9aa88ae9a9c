// Removes the players whose rule is `fixed` from a linearisation. Their actions are constants of
// the dynamics, and would otherwise appear as neutral directions.
#pragma once

#include "analysis/equilibria/local_linearization.h"

namespace gradplay {

// Returns `model` on the coordinates of the other players, or unchanged if all players are fixed.
LocalLinearization exclude_fixed_players(const SymbolicGame& game, LocalLinearization model);

}  // namespace gradplay
