#include "study/regret_metric.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "analysis/outcomes/run_regret.h"
#include "analysis/trajectory/dense_trajectory.h"
#include "base/error.h"
#include "study/domain_exits.h"

namespace gradplay {
namespace {

// Returns the maximum of `values`, or NaN if any element is NaN.
double compute_max_or_nan(std::span<const double> values) {
  const bool has_nan = std::ranges::any_of(values, [](double value) { return std::isnan(value); });
  return has_nan ? NAN : std::ranges::max(values);
}

// Reads the cumulative regrets that finite players record, which include every round, and divides
// their maximum by the number of rounds played.
MetricCurve read_recorded_regret(const RunReader& run, const std::vector<std::string>& array_names,
                                 const DomainExits& exits) {
  std::vector<size_t> array_indices;
  array_indices.reserve(array_names.size());
  for (const std::string& name : array_names) array_indices.push_back(run.find_array(name).value());
  MetricCurve curve;
  curve.is_one_sided = true;
  for (const Range& rows : run.split_rows({0, run.row_count()})) {
    const Tensor block = run.read_arrays(array_indices, rows, run.replicas());
    std::span<const double> remaining_values = block.values;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t round = run.layout().get_row_round(row);
      std::vector<double> values;
      for (int64_t repetition_index = 0; repetition_index < block.shape[1];
           ++repetition_index, remaining_values = remaining_values.subspan(block.shape[2])) {
        const int64_t round_count = std::clamp<int64_t>(exits[repetition_index].value_or(round), 1,
                                                        std::max<int64_t>(round, 1));
        values.push_back(compute_max_or_nan(remaining_values.first(block.shape[2])) /
                         static_cast<double>(round_count));
      }
      if (round > 0) curve.add_point(round, values);
    }
  }
  return curve;
}

// Returns the indices of the samples at which the curve has a point. Each requires a search for the
// best fixed action, so their rounds are spaced geometrically.
std::vector<size_t> select_horizons(const DenseTrajectory& trajectory) {
  constexpr double kMinGrowth = 4.0 / 3;
  const size_t last_index = trajectory.actions.size() - 1;
  std::vector<size_t> horizons;
  for (size_t index = 1; index <= last_index; ++index) {
    if (horizons.empty() || index == last_index ||
        trajectory.rounds[index] > kMinGrowth * trajectory.rounds[horizons.back()]) {
      horizons.push_back(index);
    }
  }
  return horizons;
}

// Replays every replica as `analyze` does, so the result does not depend on `record.every`.
MetricCurve search_regret(const RunReader& run, const Experiment& experiment) {
  constexpr int64_t kBatchReplicaCount = 128;  // bounds the memory of the sampled trajectories
  if (run.row_count() < 2) return {};
  const RunReplay replay(run);
  if (!replay.game()) {
    throw InputError("the regret cannot be measured. {}", replay.collect_notes().front());
  }
  RunRegretEvaluator evaluator(replay);
  const DomainExits exits = read_domain_exits(run, experiment);
  std::map<int64_t, std::vector<double>> values_by_round;
  MetricCurve curve;
  curve.is_one_sided = true;
  int64_t last_undecided_round = 0;
  bool is_restricted = false;
  for (int64_t first_replica = 0; first_replica < run.replicas().size();
       first_replica += kBatchReplicaCount) {
    std::vector<int64_t> replicas(
        std::min(kBatchReplicaCount, run.replicas().size() - first_replica));
    std::iota(replicas.begin(), replicas.end(), first_replica);
    int64_t replica = first_replica;
    for (const DenseTrajectory& trajectory : compute_dense_trajectories(replay, replicas)) {
      evaluator.select_replica(replica, trajectory);
      // The action with which a replica leaves the domain is never played.
      const int64_t played_round_count =
          std::max<int64_t>(exits[replica].value_or(replay.round_count()), 1);
      Regrets regrets;
      int64_t scored_round_count = 0;
      for (const size_t horizon : select_horizons(trajectory)) {
        const auto round = static_cast<int64_t>(trajectory.rounds[horizon]);
        if (scored_round_count < played_round_count) {
          scored_round_count = std::min(round, played_round_count);
          regrets = evaluator.compute_regrets(scored_round_count);
        }
        values_by_round[round].push_back(compute_max_or_nan(as_span(regrets.values)));
        if (regrets.is_undecided) last_undecided_round = std::max(last_undecided_round, round);
        is_restricted |= regrets.is_restricted;
      }
      if (regrets.is_undecided) ++curve.undecided_count;
      ++replica;
    }
  }
  for (const auto& [round, values] : values_by_round) {
    curve.add_point(round, values);
    // A rate must not be fitted to a fragment that precedes undecided rounds.
    if (round <= last_undecided_round) curve.points.back() = {round};
  }
  curve.diverged_count -= curve.undecided_count;
  if (curve.undecided_count > 0) curve.notes.emplace_back(kUndecidedRegretNote);
  if (is_restricted) curve.notes.emplace_back(kRestrictedRegretNote);
  return curve;
}

}  // namespace

MetricFunction make_regret_metric(const Experiment& experiment) {
  constexpr int64_t kMaxSearchCoordinates = 64;
  std::vector<std::string> array_names;
  int64_t coordinate_count = 0;
  for (const Player& player : experiment.players) {
    if (player.objective_kind == Player::ObjectiveKind::kGradient) {
      player.objective.location().fail("a player that is given only by its gradient has no regret");
    }
    array_names.push_back(player.name + "_regret");
    coordinate_count += count_elements(player.get_stacked_shape());
  }
  if (std::ranges::all_of(experiment.players, &Player::is_finite)) {
    return [array_names, &experiment](const RunReader& run) {
      return read_recorded_regret(run, array_names, read_domain_exits(run, experiment));
    };
  }
  if (coordinate_count > kMaxSearchCoordinates) {
    experiment.location.fail(
        "the regret of continuous players is measured for up to {} coordinates; use other "
        "`metrics`",
        kMaxSearchCoordinates);
  }
  return [&experiment](const RunReader& run) { return search_regret(run, experiment); };
}

}  // namespace gradplay
