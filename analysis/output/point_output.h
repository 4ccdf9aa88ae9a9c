// Formats the points of a game and the verdicts on each, as text and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "analysis/game/game_analysis.h"

namespace gradplay {

// Returns the indented lines that follow a point's coordinates: one line, or all evidence.
std::string format_point_verdicts(const SymbolicGame& game, const CriticalPoint& point,
                                  bool is_verbose);
std::string format_critical_points(const GameAnalysis& analysis, bool is_verbose);
nlohmann::ordered_json serialize_point(const GameInstance& instance, const CriticalPoint& point);

}  // namespace gradplay
