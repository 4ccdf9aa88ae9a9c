// Formats the properties of a game and the conditions of the theorems, as text and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "analysis/game/game_analysis.h"

namespace gradplay {

std::string format_game_properties(const GameAnalysis& analysis, bool is_verbose);
std::string format_conditions(const GameAnalysis& analysis);
void add_property_fields(nlohmann::ordered_json& json, const GameAnalysis& analysis);

}  // namespace gradplay
