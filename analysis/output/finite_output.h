// Formats the Nash equilibria and the other rest points of a finite game, as text and as JSON.
#pragma once

#include "analysis/game/game_analysis.h"
#include "analysis/output/json_format.h"

namespace gradplay {

// Requires analysis.points.finite_summary.
std::string format_finite_points(const GameAnalysis& analysis, bool is_verbose);

// These do nothing unless analysis.points.finite_summary is set.
void append_finite_notes(std::vector<std::string>& notes, const GameAnalysis& analysis);
void add_finite_game_fields(OrderedJson& game_json, const GameAnalysis& analysis);
// `point` is an element of analysis.points.points.
void add_finite_point_fields(OrderedJson& point_json, const GameAnalysis& analysis,
                             const CriticalPoint& point);

}  // namespace gradplay
