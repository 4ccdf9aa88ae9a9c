// Formats the analysis of an experiment's game as the text report of `gradplay analyze`.
#pragma once

#include <string>
#include <vector>

#include "analysis/game/sweep_analysis.h"

namespace gradplay {

// `is_verbose` adds the evidence for each verdict and the conditions of the theorems.
std::string format_experiment_analysis(const ExperimentAnalysis& analysis, bool is_verbose);

// Returns the notes of the point search, the cycle search and the bifurcation diagram.
std::vector<std::string> format_notes(const GameAnalysis& analysis);

}  // namespace gradplay
