// Groups the replicas of each cell by their limit, and computes each group's fraction with its
// Wilson interval. Not thread-safe. `run` must outlive the aggregator.
#pragma once

#include <vector>

#include "analysis/outcomes/outcome.h"
#include "analysis/trajectory/run_replay.h"

namespace gradplay {

struct OutcomeGroup {
  Outcome outcome;
  std::vector<int64_t> replicas;  // ascending
};

// What the aggregator needs of one replica.
struct ClassifiedReplica {
  ReplicaOutcome outcome;
  Vector scale;  // the range of each embedded coordinate in the run
  double last_step = 1;
};

class OutcomeAggregator {
 public:
  explicit OutcomeAggregator(const RunReplay& run) : run_(run) {}

  // Must be called once for every replica, in ascending order.
  void add_replica(ClassifiedReplica replica);
  // Returns the groups of the completed cells, ordered by cell and then by descending fraction.
  std::vector<OutcomeGroup> take_groups() { return std::move(finished_groups_); }

 private:
  void finish_cell();

  const RunReplay& run_;
  int64_t replica_count_ = 0;
  std::vector<OutcomeGroup> pending_groups_;
  std::vector<OutcomeGroup> finished_groups_;
};

}  // namespace gradplay
