// The results of analysing a run: the outcomes of its replicas, with their evidence.
#pragma once

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/equilibria/nash_verifier.h"
#include "analysis/verifiers/certificate.h"

namespace gradplay {

// The certificate of one replica, with the verdicts that need its game or its run.
struct ReplicaOutcome : Certificate {
  // With the reason kNotReached: the kind of the limit, which the other fields describe.
  OutcomeKind heading_kind = OutcomeKind::kUndecided;
  std::optional<NashVerdict> nash;  // of a point
};

// Returns whether `a` and `b` describe the same limit set. `scale` is that of the embedded point.
bool are_limits_equal(const Certificate& a, const Certificate& b, const AngleEmbedding& embedding,
                      const Vector& scale);

// Metrics of the trajectories of an outcome: medians over its first `replica_count` replicas.
struct TrajectoryMetrics {
  int64_t replica_count = 0;
  Vector average;  // time average of the first replica's actions, weighted by step size
  TestResult average_convergence_test;
  // One element per block, in units of its cost. NaN if it has no cost or the game is too large.
  Vector regret;  // per round, against the best fixed action in hindsight
  Vector nash_gap;
  Vector average_nash_gap;
  // Passes if, late in the run, the trajectory stays near the flow's orbit for a time of `horizon`.
  TestResult flow_tracking_test;
  double early_tracking_error = NAN;
  double horizon = NAN;
};

// The replicas of one cell of the sweep that have the same limiting behaviour. The inherited fields
// are those of `example_replica`, except that `spread` is taken over all replicas.
struct Outcome : ReplicaOutcome {
  int64_t cell_index = 0;
  std::vector<std::pair<std::string, Tensor>> swept_params;  // the values in that cell

  int64_t replica_count = 0;
  double fraction = 0;                         // of the cell's replicas
  double fraction_low = 0, fraction_high = 0;  // 95% Wilson interval
  int64_t example_replica = 0;                 // the lowest replica index
  bool is_pooled = false;                      // whether the replicas reached different limits

  double last_step = 1;  // converts between rounds and the time of the mean dynamics
  std::optional<TrajectoryMetrics> metrics;

  double get_period_rounds() const { return is_flow ? period / last_step : period; }
  double get_period_time() const { return is_flow ? period : period * last_step; }
};

struct RunAnalysis {
  std::filesystem::path run_path;
  uint64_t run_digest = 0;  // identifies the contents that were analysed
  int64_t round_count = 0;  // the last recorded round
  bool is_complete = true;
  double duration = 0;           // positive for a flow, otherwise 0
  int64_t repetition_count = 1;  // in each cell
  std::vector<std::string> coordinate_names;
  std::vector<ActionBlock> blocks;

  std::vector<Outcome> outcomes;         // by cell, then by descending fraction
  std::vector<int32_t> outcome_indices;  // each replica's index into `outcomes`
  std::vector<std::string> notes;
};

// Returns the minimum and maximum of each action on the limit set of `outcome`; NaN for an angle.
std::pair<Vector, Vector> get_action_range(const RunAnalysis& analysis, const Outcome& outcome);

}  // namespace gradplay
