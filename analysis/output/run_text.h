// Formats the analysis of a run as text: the full report of `gradplay analyze`, or a summary line.
#pragma once

#include <string>

#include "analysis/outcomes/outcome.h"

namespace gradplay {

// `is_verbose` adds the certificate and the metrics of each outcome.
std::string format_run_analysis(const RunAnalysis& analysis, bool is_verbose);
std::string format_outcome_summary(const RunAnalysis& analysis);

}  // namespace gradplay
