// The entry point of `gradplay analyze` for an experiment file. Analyses the game in each selected
// cell of the sweep and, with --vary, computes bifurcation diagrams over a param range.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/game/game_analysis.h"

namespace gradplay {

// Parses "PARAM=LO:HI". Throws InputError if `text` is malformed.
ParameterRange parse_parameter_range(const std::string& text);

struct ExperimentAnalysis {
  std::vector<GameAnalysis> cells;  // one per cell; a large sweep is subsampled
  std::vector<std::string> notes;
};

ExperimentAnalysis analyze_experiment(const Experiment& experiment,
                                      const std::optional<ParameterRange>& param_range = {},
                                      bool is_equilibria_only = false);

BifurcationDiagram analyze_bifurcations(const Experiment& experiment,
                                        const ParameterRange& param_range, int64_t cell_index);

}  // namespace gradplay
