// External regret: each player's expected cost under a distribution of rounds, minus the cost of
// its best fixed action against that distribution. A fixed action is feasible if it is in the
// player's space, and the joint action with it is in the domain in every round of the distribution.
// RegretEvaluator is immutable and thread-safe.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/equilibria/global_reply_search.h"
#include "analysis/field/constraint_geometry.h"
#include "analysis/numerics/vector_function.h"

namespace gradplay {

// Each row of `actions` is the joint action that is played in the corresponding round.
struct ActionDistribution {
  Matrix actions;
  Vector rounds;
  Vector weights;  // they sum to 1
};

struct Regrets {
  Vector values;               // for each block; NaN if it is undecided or the block has no cost
  bool is_undecided = false;   // for at least one block
  bool is_restricted = false;  // a cost is unbounded below, so its regret refers to the search box
};

// Returns, for each finite block, the sum of `weighted_field` minus the minimum of `field`, and NaN
// for the other blocks.
Vector compute_finite_regrets(const std::vector<ActionBlock>& blocks, const Vector& field,
                              const Vector& weighted_field);

// The regret of a finite player is exact and ignores the domain. For a continuous player it is a
// lower bound from multistart descent, which is exact for a convex cost.
class RegretEvaluator {
 public:
  // The costs, the field and the domain of `game` may depend on make_round_index().
  explicit RegretEvaluator(const SymbolicGame& game);

  // Searches each player's whole space. `box` supplies start points, and bounds the search only if
  // the cost is unbounded below.
  Regrets compute_regrets(const ActionDistribution& distribution, const SearchBox& box) const;
  // Returns the cost that each block's best reply to `actions` in `box` saves in `round`.
  Vector compute_nash_gaps(const Vector& actions, int64_t round, const SearchBox& box) const;

 private:
  enum class SearchRegion { kSpace, kBox };

  Regrets search_regrets(const ActionDistribution& distribution, const SearchBox& box,
                         SearchRegion region) const;

  std::vector<ActionBlock> blocks_;
  bool has_costs_;
  VectorFunction round_function_;  // maps (actions, round) to (field, costs, is_in_domain)
  GlobalReplySearch global_search_;
};

}  // namespace gradplay
