#include "analysis/trajectory/dense_trajectory.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/dynamics/orbit_batch.h"
#include "analysis/field/game_instance.h"
#include "formula/ir/ops.h"
#include "formula/passes/rewrite.h"
#include "model/compiler/round_param.h"

namespace gradplay {
namespace {

constexpr int64_t kMinRows = 100;

std::vector<int64_t> select_segment_starts(int64_t last_index) {
  return {0, last_index / 2, last_index / 8 * 5, last_index / 4 * 3};
}

// Returns sample indices in [0, last_index]: all of them if the range is short, otherwise a
// stratified sample plus a geometrically spaced sequence after each segment start.
std::vector<int64_t> select_dense_samples(int64_t last_index, size_t coordinate_count) {
  std::vector<int64_t> samples =
      sample_stratified_steps(last_index, coordinate_count > kMaxCoordinates ? 64 : 2048);
  const double ratio = coordinate_count > kMaxCoordinates ? 2 : 1.15;
  for (const int64_t segment_start : select_segment_starts(last_index)) {
    for (int64_t k = 0; segment_start + k < last_index;
         k = static_cast<int64_t>(ratio * static_cast<double>(k)) + 1) {
      samples.push_back(segment_start + k);
    }
  }
  samples.push_back(last_index);
  std::ranges::sort(samples);
  samples.erase(std::ranges::unique(samples).begin(), samples.end());
  return samples;
}

DenseTrajectory make_empty_trajectory(const std::vector<int64_t>& samples) {
  DenseTrajectory trajectory;
  for (const int64_t segment_start : select_segment_starts(samples.back())) {
    trajectory.segment_starts.push_back(std::ranges::lower_bound(samples, segment_start) -
                                        samples.begin());
  }
  return trajectory;
}

// The sums over all rounds that a replay accumulates.
struct RunningSums {
  explicit RunningSums(const DynamicalSystem& rules)
      : points(make_variable("#point_sum", {static_cast<int64_t>(rules.embedding().size())})),
        field(make_variable("#field_sum", rules.actions().shape())),
        weighted_field(make_variable("#weighted_field_sum", rules.actions().shape())) {}

  Expr time = make_variable("#time", {});
  Expr points, field, weighted_field;
};

Step build_accumulators(const RunReplay& run, const RunningSums& sums, bool has_finite_players) {
  const DynamicalSystem& rules = *run.rules();
  const Expr step = reduce_all(Op::kMaxOf, run.game()->step_sizes);
  Step accumulators = {{sums.time, sums.time + step},
                       {sums.points, sums.points + step * rules.build_embedded_point()}};
  if (!has_finite_players) return accumulators;
  const SymbolicGame game =
      build_symbolic_game(run.experiment(), {{kRoundParam, make_round_index()}});
  const Expr field =
      finalize_arithmetic({substitute(game.field, {{game.point, rules.actions()}})})[0];
  accumulators.push_back({sums.field, sums.field + field});
  accumulators.push_back({sums.weighted_field, sums.weighted_field + field * rules.actions()});
  return accumulators;
}

std::vector<DenseTrajectory> replay_trajectories(const RunReplay& run,
                                                 const std::vector<int64_t>& replicas) {
  const DynamicalSystem& rules = *run.rules();
  const bool has_finite_players = std::ranges::any_of(run.blocks(), &ActionBlock::is_finite);
  const std::vector<int64_t> rounds =
      select_dense_samples(run.round_count(), run.embedding().size());
  std::vector<Vector> states;
  for (const int64_t replica : replicas) {
    states.push_back(rules.make_state(run.get_replica_id(replica)));
  }
  const RunningSums sums(rules);
  const MeasuringKernel kernel =
      rules.build_kernel(build_accumulators(run, sums, has_finite_players));

  std::vector<DenseTrajectory> trajectories(replicas.size(), make_empty_trajectory(rounds));
  for_each_batch(rules, states, [&](OrbitBatch& batch, size_t first_index) {
    for (size_t k = 0; k < rounds.size(); ++k) {
      batch.advance(kernel, rounds[k] - (k > 0 ? rounds[k - 1] : 0));
      for (size_t lane = 0; lane < batch.size(); ++lane) {
        DenseTrajectory& trajectory = trajectories[first_index + lane];
        trajectory.rounds.push_back(static_cast<double>(rounds[k]));
        trajectory.times.push_back(batch.get_variable(sums.time, lane)[0]);
        trajectory.actions.push_back(batch.get_actions(lane));
        trajectory.averages.emplace_back(1 / trajectory.times.back() *
                                         batch.get_variable(sums.points, lane));
      }
    }
    for (size_t lane = 0; has_finite_players && lane < batch.size(); ++lane) {
      DenseTrajectory& trajectory = trajectories[first_index + lane];
      trajectory.mean_field = 1 / trajectory.rounds.back() * batch.get_variable(sums.field, lane);
      trajectory.mean_weighted_field =
          1 / trajectory.rounds.back() * batch.get_variable(sums.weighted_field, lane);
    }
  });
  return trajectories;
}

DenseTrajectory read_trajectory(const RunReplay& run, int64_t replica) {
  const std::vector<int64_t> rows =
      select_dense_samples(run.reader().row_count() - 1, run.embedding().size());
  const Matrix embedded_points = run.read_embedded_points({replica, replica + 1}, rows)[0];
  DenseTrajectory trajectory = make_empty_trajectory(rows);
  for (const int64_t row : rows) {
    trajectory.rounds.push_back(static_cast<double>(run.reader().layout().get_row_round(row)));
  }
  trajectory.times = run.compute_times(replica, trajectory.rounds);
  Vector weighted_sum = Vector::Zero(embedded_points.cols());
  for (size_t k = 0; k < rows.size(); ++k) {
    for (int64_t i = 0; k > 0 && i < weighted_sum.size(); ++i) {
      weighted_sum[i] += (trajectory.times[k] - trajectory.times[k - 1]) *
                         (embedded_points(k - 1, i) + embedded_points(k, i)) / 2;
    }
    trajectory.actions.push_back(run.embedding().extract_actions(embedded_points.row(k)));
    trajectory.averages.push_back(1 / trajectory.times[k] * weighted_sum);
  }
  return trajectory;
}

}  // namespace

std::vector<DenseTrajectory> compute_dense_trajectories(const RunReplay& run,
                                                        const std::vector<int64_t>& replicas) {
  if (run.can_replay()) return replay_trajectories(run, replicas);
  std::vector<DenseTrajectory> trajectories;
  if (run.reader().row_count() < kMinRows) return trajectories;
  for (const int64_t replica : replicas) trajectories.push_back(read_trajectory(run, replica));
  return trajectories;
}

}  // namespace gradplay
