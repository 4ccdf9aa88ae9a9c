// The entry points of run analysis: classify every replica of a stored run, and group the replicas
// into outcomes with their evidence. docs/reference/verdicts.md describes the method.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "analysis/outcomes/outcome.h"

namespace gradplay {

class RunReader;

struct RunAnalysisOptions {
  int thread_count = 0;  // 0 selects one thread per usable CPU; the result does not depend on it
  std::function<void(int64_t classified_replica_count)> on_progress;
};

// Throws InputError if the run cannot be read.
RunAnalysis analyze_run(const RunReader& reader, const RunAnalysisOptions& options = {});

struct ExecutionPlan;

// Returns the outcomes of analyze_run() without their metrics, or nullopt if finding them would
// take a noticeable time compared with playing `plan`. The decision is the same on every machine.
std::optional<RunAnalysis> analyze_run_quickly(const ExecutionPlan& plan,
                                               const std::filesystem::path& path,
                                               bool is_multiprocess);

}  // namespace gradplay
