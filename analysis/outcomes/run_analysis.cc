#include "analysis/outcomes/run_analysis.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>

#include "analysis/outcomes/outcome_aggregator.h"
#include "analysis/outcomes/replica_classifier.h"
#include "analysis/outcomes/trajectory_metrics.h"
#include "base/parallel_for.h"
#include "base/platform.h"
#include "engine/passes/scheduling.h"

namespace gradplay {
namespace {

// Replicas of a batch share vector lanes and verified limits. The size bounds the memory, and
// leaves several batches for the threads. It must not depend on their number, since it affects the
// results.
int64_t compute_batch_size(const RunReplay& run) {
  constexpr int64_t kElementsPerBatch = 1 << 16;
  const auto state_size =
      static_cast<int64_t>(run.rules() != nullptr ? run.rules()->state_size() : 0) +
      16 * static_cast<int64_t>(run.embedding().size());
  const int64_t max_size = std::clamp<int64_t>(kElementsPerBatch / state_size / 8 * 8, 8, 256);
  const int64_t replica_count = run.replica_count();
  return std::min(max_size, replica_count <= 32 ? 8 : (replica_count + 255) / 256 * kMaxLanes);
}

std::vector<ClassifiedReplica> classify_batch(const RunModel& model, Range replicas) {
  const std::vector<SampledTrajectory> trajectories = model.run().compute_trajectories(replicas);
  std::vector<ReplicaOutcome> outcomes = classify_replicas(model, trajectories);
  std::vector<ClassifiedReplica> results;
  for (size_t k = 0; k < outcomes.size(); ++k) {
    outcomes[k].samples = {};
    results.push_back({std::move(outcomes[k]), trajectories[k].compute_coordinate_scales(),
                       trajectories[k].step_schedule.last_step});
  }
  return results;
}

std::vector<OutcomeGroup> classify_and_group(const RunModel& model,
                                             const RunAnalysisOptions& options) {
  const RunReplay& run = model.run();
  const int64_t batch_size = compute_batch_size(run);
  const int64_t batch_count = (run.replica_count() + batch_size - 1) / batch_size;
  OutcomeAggregator aggregator(run);
  // Batches start in order, so few wait for an earlier one.
  std::map<int64_t, std::vector<ClassifiedReplica>> waiting_batches;
  int64_t next_replica = 0;
  std::mutex mutex;
  parallel_for(
      batch_count, options.thread_count > 0 ? options.thread_count : get_usable_cpu_count(),
      [&](size_t index) {
        const int64_t begin = static_cast<int64_t>(index) * batch_size;
        std::vector<ClassifiedReplica> results =
            classify_batch(model, {begin, std::min(begin + batch_size, run.replica_count())});
        const std::lock_guard lock(mutex);
        waiting_batches[begin] = std::move(results);
        while (auto batch = waiting_batches.extract(next_replica)) {
          for (ClassifiedReplica& replica : batch.mapped()) {
            aggregator.add_replica(std::move(replica));
          }
          next_replica += std::ssize(batch.mapped());
        }
        if (options.on_progress) options.on_progress(next_replica);
      });
  return aggregator.take_groups();
}

RunAnalysis build_run_analysis(const RunReplay& run, std::vector<OutcomeGroup> groups) {
  const RunReader& reader = run.reader();
  const RunLayout& layout = reader.layout();
  RunAnalysis analysis{.run_path = reader.path(),
                       .run_digest = reader.digest(),
                       .round_count = run.round_count(),
                       .is_complete = reader.is_complete(),
                       .duration = run.is_flow() ? layout.get_row_time(reader.row_count() - 1) : 0,
                       .repetition_count = layout.repetition_count,
                       .blocks = run.blocks(),
                       .outcome_indices = std::vector<int32_t>(layout.replica_count()),
                       .notes = run.collect_notes()};
  for (const size_t array_index : layout.find_arrays(StoredArray::Kind::kAction)) {
    std::ranges::move(layout.arrays[array_index].build_column_names(),
                      std::back_inserter(analysis.coordinate_names));
  }
  for (OutcomeGroup& group : groups) {
    for (const int64_t replica : group.replicas) {
      analysis.outcome_indices[replica] = static_cast<int32_t>(analysis.outcomes.size());
    }
    analysis.outcomes.push_back(std::move(group.outcome));
  }
  return analysis;
}

size_t count_round_nodes(const ExecutionPlan& plan) {
  std::vector<const Program*> programs = {&plan.coordinator};
  for (const AgentClass& agent_class : plan.agent_classes) {
    programs.push_back(&agent_class.member_program);
  }
  Step assignments;
  for (const Program* program : programs) {
    std::ranges::copy(program->round.finish, std::back_inserter(assignments));
    for (const Exchange& exchange : program->round.exchanges) {
      std::ranges::copy(exchange.outgoing, std::back_inserter(assignments));
    }
  }
  return sort_topologically(engine::get_step_values(assignments)).size();
}

}  // namespace

RunAnalysis analyze_run(const RunReader& reader, const RunAnalysisOptions& options) {
  const RunReplay run(reader);
  // A single batch leaves the other threads idle, so one of them replays the run for the metrics.
  std::future<std::vector<DenseTrajectory>> dense_trajectories;
  if (run.replica_count() <= compute_batch_size(run) && can_measure_metrics(run)) {
    dense_trajectories = run_async([&run] {
      std::vector<int64_t> replicas(run.replica_count());
      std::iota(replicas.begin(), replicas.end(), 0);
      return compute_dense_trajectories(run, replicas);
    });
    if (options.thread_count == 1) dense_trajectories.wait();
  }
  std::vector<OutcomeGroup> groups = classify_and_group(RunModel(run), options);
  const std::vector<std::string> metric_notes = add_trajectory_metrics(
      run, groups,
      dense_trajectories.valid() && run.can_replay() ? dense_trajectories.get()
                                                     : std::vector<DenseTrajectory>());
  RunAnalysis analysis = build_run_analysis(run, std::move(groups));
  analysis.notes.insert(analysis.notes.end(), metric_notes.begin(), metric_notes.end());
  return analysis;
}

std::optional<RunAnalysis> analyze_run_quickly(const ExecutionPlan& plan,
                                               const std::filesystem::path& path,
                                               bool is_multiprocess) {
  constexpr int64_t kMaxElements = 2048;  // in one recorded round
  constexpr int64_t kMaxQuickCoordinates = 32;
  constexpr double kMaxQuickRounds = 1e7;  // over all replicas
  constexpr size_t kMaxNodes = 1000;       // a larger graph is slow to differentiate
  constexpr double kMaxRoundOperations = 600;
  constexpr double kMaxWork = 1e9;            // over all replicas
  constexpr double kExtraWorkPerRound = 1e5;  // a fifth of the time of a round's messages
  const RunReader reader(path);
  const RunLayout& layout = reader.layout();
  int64_t coordinate_count = 0;
  for (const size_t array_index : layout.find_arrays(StoredArray::Kind::kAction)) {
    coordinate_count += layout.arrays[array_index].element_count();
  }
  const double lane_count = static_cast<double>(std::max<int64_t>(layout.replica_count(), 16));
  if (!reader.is_complete() || layout.cell_count > 1 || coordinate_count > kMaxQuickCoordinates ||
      coordinate_count * layout.replica_count() > kMaxElements ||
      lane_count * static_cast<double>(layout.round_count) > kMaxQuickRounds ||
      count_round_nodes(plan) > kMaxNodes) {
    return std::nullopt;
  }
  try {
    const RunReplay run(reader);
    if (run.rules() == nullptr || !run.game() || run.has_drawn_params() ||
        run.rules()->operation_count() > kMaxRoundOperations) {
      return std::nullopt;
    }
    const double work =
        kMaxWork +
        (is_multiprocess ? kExtraWorkPerRound * static_cast<double>(layout.round_count) : 0);
    return build_run_analysis(run, classify_and_group(RunModel(run, work / lane_count), {}));
  } catch (const std::runtime_error&) {
    return std::nullopt;  // the work limit, or an error that `gradplay analyze` reports
  }
}

}  // namespace gradplay
