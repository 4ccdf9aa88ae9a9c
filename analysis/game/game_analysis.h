// The analysis of one GameInstance that needs no run: its properties, critical points, cycles and
// hyperbolicity. If the costs contain draws, the results are validated by resampling.
#pragma once

#include "analysis/claims/game_properties.h"
#include "analysis/game/bifurcations.h"
#include "analysis/game/cycle_search.h"

namespace gradplay {

// A contradiction between two results, which indicates a fault in one of the methods.
enum class Inconsistency : uint8_t { kIndexSum, kSeveralEquilibria, kNearbyBetterReply };

struct GameAnalysis {
  GameInstance instance;
  GameProperties properties;
  PointSearchResult points;
  CycleSearchResult cycles;
  TestResult hyperbolicity_test;  // whether all rest points and cycles found are hyperbolic
  std::vector<ConvergenceCondition> conditions;
  std::optional<BifurcationDiagram> diagram;
  std::vector<Inconsistency> inconsistencies;  // the claims involved are withdrawn
};

// Computes every field except `conditions` and `diagram`. Throws InputError if the game is too
// large.
GameAnalysis analyze_game(const GameInstance& instance);

}  // namespace gradplay
