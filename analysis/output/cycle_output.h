// Formats the cycles and the bifurcation diagram of a game, as text and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "analysis/game/game_analysis.h"

namespace gradplay {

std::string format_cycles(const GameAnalysis& analysis, bool is_verbose);
// Returns the notes of the cycle search and of the bifurcation diagram.
std::vector<std::string> format_cycle_notes(const GameAnalysis& analysis);
std::string format_diagram(const SymbolicGame& game, const BifurcationDiagram& diagram);
nlohmann::ordered_json serialize_cycle(const GameInstance& instance, const Cycle& cycle);
void add_diagram(nlohmann::ordered_json& json, const GameInstance& instance,
                 const BifurcationDiagram& diagram);

}  // namespace gradplay
