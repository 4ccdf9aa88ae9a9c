// Checks the hypotheses of the convergence theorems for an analysed game.
#pragma once

#include "analysis/game/game_analysis.h"

namespace gradplay {

// `analysis` is that of repetition 0 in cell `cell_index`. The result is empty if no player has a
// step size.
std::vector<ConvergenceCondition> check_conditions(const Experiment& experiment,
                                                   const GameAnalysis& analysis,
                                                   int64_t cell_index);

}  // namespace gradplay
