// The polytope whose vertices are the mixed strategies of one player that can occur in an extreme
// equilibrium of a two-player game. Its combinatorial structure is computed exactly, also if the
// game is degenerate. Not thread-safe.
#pragma once

#include <bitset>
#include <memory>

#include "analysis/finite/finite_game.h"

namespace gradplay::finite {

inline constexpr int kMaxLabelCount = 256;  // limits the sum of the two action counts
using LabelSet = std::bitset<kMaxLabelCount>;

struct PolytopeVertex {
  LabelSet support;       // the actions that the strategy plays
  LabelSet best_replies;  // the opponent's best replies to it
  LabelSet basis;         // identifies the vertex for compute_strategy()
};

class BestReplyPolytope {
 public:
  // opponent_costs(i, j) is the cost of the opponent's action i against the player's action j.
  explicit BestReplyPolytope(const Matrix& opponent_costs);

  // Returns each vertex except the origin once, or nullopt if `budget` is exhausted.
  std::optional<std::vector<PolytopeVertex>> enumerate_vertices(OperationBudget& budget);
  Vector compute_strategy(const PolytopeVertex& vertex, OperationBudget& budget);

 private:
  struct Tableaus;

  int action_count_;
  // The constraint of each opponent action. Actions with equal costs share one.
  std::vector<int> constraint_indices_;
  std::shared_ptr<Tableaus> tableaus_;
};

}  // namespace gradplay::finite
