// Checks the claims about a game against each other, and withdraws those that contradict another.
#pragma once

#include "analysis/game/game_analysis.h"

namespace gradplay {

// Appends each contradiction to analysis.inconsistencies.
void withdraw_inconsistent_claims(GameAnalysis& analysis);

}  // namespace gradplay
