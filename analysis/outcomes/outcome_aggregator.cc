#include "analysis/outcomes/outcome_aggregator.h"

#include <algorithm>

namespace gradplay {
namespace {

// If a cell has more single-replica groups than this, those with equal keys are pooled.
constexpr size_t kMaxSingletonGroups = 8;
// Beyond this many groups in a cell, a further limit is pooled with those of the same key.
constexpr size_t kMaxGroupCount = 64;

// Replicas with different keys are never in one group.
auto make_group_key(const ReplicaOutcome& outcome) {
  return std::tuple(outcome.kind, outcome.heading_kind,
                    outcome.is_verified() ? ReasonCode::kNoCertificate : outcome.reason,
                    outcome.nash ? outcome.nash->nash_test.passed : std::nullopt,
                    outcome.is_attracting == false);
}

// Returns whether each limit of this kind has a group of its own. The others form continua, or are
// known only roughly.
bool is_isolated(const ReplicaOutcome& outcome) {
  const OutcomeKind kind = outcome.is_verified() ? outcome.kind : outcome.heading_kind;
  return (kind == OutcomeKind::kPoint && outcome.reason != ReasonCode::kStopCondition) ||
         kind == OutcomeKind::kCycle;
}

// Adds `count` replicas to `outcome`, and updates its spread as a weighted root mean square.
void accumulate_spread(Outcome& outcome, const Vector& spread, int64_t count) {
  const double fraction =
      static_cast<double>(count) / static_cast<double>(outcome.replica_count + count);
  for (int64_t i = 0; i < std::min(spread.size(), outcome.spread.size()); ++i) {
    outcome.spread[i] =
        std::hypot(std::sqrt(1 - fraction) * outcome.spread[i], std::sqrt(fraction) * spread[i]);
  }
  outcome.replica_count += count;
}

void merge_groups(OutcomeGroup& target, OutcomeGroup source) {
  if (source.replicas[0] < target.replicas[0]) std::swap(target, source);
  accumulate_spread(target.outcome, source.outcome.spread, source.outcome.replica_count);
  target.replicas.insert(target.replicas.end(), source.replicas.begin(), source.replicas.end());
  std::ranges::sort(target.replicas);
}

// Returns the 95% Wilson score interval for the proportion `count` / `total_count`.
std::pair<double, double> compute_wilson_interval(int64_t count, int64_t total_count) {
  constexpr double kZ = 1.959963984540054;
  const auto n = static_cast<double>(total_count);
  const auto k = static_cast<double>(count);
  const double centre = (k + kZ * kZ / 2) / (n + kZ * kZ);
  const double half_width = kZ * std::sqrt(k * (n - k) / n + kZ * kZ / 4) / (n + kZ * kZ);
  return {count == 0 ? 0 : centre - half_width, count == total_count ? 1 : centre + half_width};
}

}  // namespace

void OutcomeAggregator::add_replica(ClassifiedReplica replica) {
  const int64_t index = replica_count_++;
  ReplicaOutcome& outcome = replica.outcome;
  const auto has_same_key = [&](const OutcomeGroup& group) {
    return make_group_key(group.outcome) == make_group_key(outcome);
  };
  const auto has_same_limit = [&](const OutcomeGroup& group) {
    return are_limits_equal(group.outcome, outcome, run_.embedding(), replica.scale);
  };
  auto group = std::ranges::find_if(pending_groups_, [&](const OutcomeGroup& other) {
    return has_same_key(other) && !other.outcome.is_pooled && has_same_limit(other);
  });
  if (group == pending_groups_.end() &&
      (!is_isolated(outcome) || pending_groups_.size() >= kMaxGroupCount)) {
    const auto last_match =
        std::find_if(pending_groups_.rbegin(), pending_groups_.rend(), has_same_key);
    if (last_match != pending_groups_.rend()) {
      group = std::prev(last_match.base());
      group->outcome.is_pooled = true;
    }
  }
  const Vector spread = outcome.spread;
  if (group == pending_groups_.end()) {
    group = pending_groups_.insert(group, {.outcome = {std::move(outcome)}});
    group->outcome.cell_index = run_.get_replica_id(index).cell_index;
    group->outcome.example_replica = index;
    group->outcome.last_step = replica.last_step;
  }
  accumulate_spread(group->outcome, spread, 1);
  group->replicas.push_back(index);
  if (run_.get_replica_id(index + 1).repetition_index == 0) finish_cell();
}

void OutcomeAggregator::finish_cell() {
  const auto is_singleton = [](const OutcomeGroup& group) {
    return group.outcome.replica_count == 1;
  };
  const bool should_pool =
      std::cmp_greater(std::ranges::count_if(pending_groups_, is_singleton), kMaxSingletonGroups);
  std::vector<OutcomeGroup> groups;
  for (OutcomeGroup& group : pending_groups_) {
    group.outcome.is_pooled |=
        should_pool && is_singleton(group) &&
        std::ranges::count_if(pending_groups_, [&](const OutcomeGroup& other) {
          return make_group_key(other.outcome) == make_group_key(group.outcome) &&
                 (is_singleton(other) || other.outcome.is_pooled);
        }) > 1;
  }
  for (OutcomeGroup& group : pending_groups_) {
    const auto pool = std::ranges::find_if(groups, [&](const OutcomeGroup& other) {
      return group.outcome.is_pooled && other.outcome.is_pooled &&
             make_group_key(other.outcome) == make_group_key(group.outcome);
    });
    if (pool == groups.end()) {
      groups.push_back(std::move(group));
    } else {
      merge_groups(*pool, std::move(group));
    }
  }
  pending_groups_.clear();
  std::ranges::sort(groups, {}, [](const OutcomeGroup& group) {
    return std::pair(-group.outcome.replica_count, group.outcome.example_replica);
  });
  const int64_t repetition_count = run_.reader().layout().repetition_count;
  const auto swept_params = run_.read_swept_params(groups[0].outcome.cell_index);
  for (OutcomeGroup& group : groups) {
    Outcome& outcome = group.outcome;
    outcome.swept_params = swept_params;
    outcome.samples = {};
    outcome.fraction =
        static_cast<double>(outcome.replica_count) / static_cast<double>(repetition_count);
    std::tie(outcome.fraction_low, outcome.fraction_high) =
        compute_wilson_interval(outcome.replica_count, repetition_count);
    finished_groups_.push_back(std::move(group));
  }
}

}  // namespace gradplay
