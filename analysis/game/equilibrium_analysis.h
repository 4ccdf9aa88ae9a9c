// The analysis of a finite game that lists only its Nash equilibria. It is used on request, and for
// games that are too large for the analysis of their dynamics.
#pragma once

#include "analysis/game/game_analysis.h"

namespace gradplay {

bool has_only_finite_players(const Experiment& experiment);

// Returns analyze_game(instance), or only the equilibria if `is_equilibria_only` or if the game is
// finite and too large for it. Throws InputError if neither analysis applies.
GameAnalysis analyze_game_or_equilibria(const GameInstance& instance, bool is_equilibria_only);

// Returns whether `analysis` has no results other than equilibria.
bool has_only_equilibria(const GameAnalysis& analysis);

}  // namespace gradplay
