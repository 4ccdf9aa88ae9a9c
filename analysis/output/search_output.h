// Formats the method and the completeness of the search for points, as text and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "analysis/game/game_analysis.h"

namespace gradplay {

std::string format_search_summary(const GameAnalysis& analysis);
// Returns the reasons why the list of points may be incomplete.
std::vector<std::string> format_search_notes(const GameAnalysis& analysis);
void add_search_fields(nlohmann::ordered_json& game_json, const GameAnalysis& analysis);

}  // namespace gradplay
