// Reconstructs the trajectories of a stored run from the experiment that it contains. The replicas
// are played again and checked against the recorded final actions. Where that is impossible, the
// recorded rows are read. Thread-safe.
#pragma once

#include <atomic>

#include "analysis/dynamics/dynamical_system.h"
#include "analysis/trajectory/sampled_trajectory.h"
#include "store/reader.h"

namespace gradplay {

class RunReplay {
 public:
  explicit RunReplay(const RunReader& reader);  // throws InputError

  const RunReader& reader() const { return reader_; }
  const Experiment& experiment() const { return *experiment_; }
  // Returns nullopt if the game has no gradients.
  const std::optional<SymbolicGame>& game() const { return game_; }
  const AngleEmbedding& embedding() const { return embedding_; }
  const std::vector<ActionBlock>& blocks() const { return blocks_; }
  std::vector<std::string> collect_notes() const;

  int64_t round_count() const { return round_count_; }
  int64_t replica_count() const { return reader_.layout().replica_count(); }
  bool is_flow() const { return reader_.layout().duration > 0; }
  bool has_drawn_params() const;  // whether params are sampled per replica
  // Returns the actual rules, or null for a flow and for a run with external players.
  const DynamicalSystem* rules() const { return rules_.get(); }
  // It becomes false once compute_trajectories() has failed to reproduce a replica.
  bool can_replay() const { return rules_ && !has_mismatch_; }
  ReplicaId get_replica_id(int64_t replica) const;
  // Returns an ID that is equal for replicas that play the same game.
  int64_t get_game_id(int64_t replica) const {
    return has_drawn_params() ? replica : get_replica_id(replica).cell_index;
  }
  // Returns the largest step size among the players in `round`.
  double compute_max_step(int64_t replica, double round) const;
  // Returns the cumulative step size at each of `rounds`, which must ascend.
  std::vector<double> compute_times(int64_t replica, const std::vector<double>& rounds) const;
  std::vector<std::pair<std::string, Tensor>> read_swept_params(int64_t cell_index) const;

  // Reads the recorded rows instead of replaying if every replica has stopped or overflowed, or if
  // the replay does not reproduce the recorded final actions exactly.
  std::vector<SampledTrajectory> compute_trajectories(Range replicas) const;
  // Returns one matrix per replica, with the embedded points of `rows`, which must ascend.
  std::vector<Matrix> read_embedded_points(Range replicas, const std::vector<int64_t>& rows) const;

 private:
  bool replay_trajectories(std::vector<SampledTrajectory>& trajectories) const;

  RunReader reader_;
  std::shared_ptr<const Experiment> experiment_;
  std::vector<size_t> action_arrays_;  // indices into the layout's arrays
  int64_t round_count_;
  std::optional<SymbolicGame> game_;
  std::vector<ActionBlock> blocks_;
  AngleEmbedding embedding_{0, {}};
  std::optional<VectorFunction> max_step_function_;
  bool has_constant_steps_ = true;
  std::unique_ptr<DynamicalSystem> rules_;
  mutable std::atomic<bool> has_mismatch_ = false;
  mutable std::mutex reader_mutex_;
  std::vector<std::string> notes_;
};

}  // namespace gradplay
