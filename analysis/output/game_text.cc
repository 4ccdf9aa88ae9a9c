#include "analysis/output/game_text.h"

#include <fmt/core.h>

#include "analysis/game/equilibrium_analysis.h"
#include "analysis/output/cycle_output.h"
#include "analysis/output/finite_output.h"
#include "analysis/output/point_output.h"
#include "analysis/output/property_output.h"
#include "analysis/output/search_output.h"
#include "analysis/output/text_format.h"

namespace gradplay {
namespace {

std::string format_game(const GameAnalysis& analysis, bool is_verbose) {
  std::string text;
  if (!analysis.instance.swept_params.empty()) {
    text += "== " +
            join_formatted(analysis.instance.swept_params,
                           [](const auto& entry) {
                             return entry.first + " = " + format_tuple(entry.second.values);
                           }) +
            " ==\n\n";
  }
  text += (analysis.points.finite_summary ? format_finite_points(analysis, is_verbose)
                                          : format_critical_points(analysis, is_verbose)) +
          "\n";
  if (has_only_equilibria(analysis)) {
    for (const std::string& note : format_notes(analysis)) text += note + "\n";
    return text;
  }
  text += format_cycles(analysis, is_verbose) + "\n";
  if (analysis.diagram) text += format_diagram(analysis.instance.game, *analysis.diagram) + "\n";
  text += format_game_properties(analysis, is_verbose) + "\n";
  if (is_verbose) text += format_conditions(analysis);
  text += format_search_summary(analysis);
  for (const std::string& note : format_notes(analysis)) text += note + "\n";
  return text;
}

}  // namespace

std::vector<std::string> format_notes(const GameAnalysis& analysis) {
  std::vector<std::string> notes = format_search_notes(analysis);
  append_finite_notes(notes, analysis);
  for (std::string& note : format_cycle_notes(analysis)) notes.push_back(std::move(note));
  return notes;
}

std::string format_experiment_analysis(const ExperimentAnalysis& analysis, bool is_verbose) {
  std::string text;
  for (const GameAnalysis& cell : analysis.cells) {
    text += (text.empty() ? "" : "\n") + format_game(cell, is_verbose);
  }
  for (const std::string& note : analysis.notes) text += note + "\n";
  return text;
}

}  // namespace gradplay
