// Minimises one block's mean cost over its fixed actions, against the other blocks' actions in an
// ActionDistribution, by multistart projected gradient descent. The domain is only a predicate, so
// its boundary is located by bisection.
#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include "analysis/equilibria/regret.h"

namespace gradplay {

struct FixedAction {
  Vector point;  // only the block's coordinates are used
  double cost = NAN;
  Vector gradient;
  bool is_feasible = false;
  bool is_on_domain_boundary = false;
  // On the domain's boundary: the change of the cost over a short distance into the domain. It is
  // large if the cost is unbounded there.
  double boundary_cost_change = 0;
};

class FixedActionSearch {
 public:
  // `round_function` maps (actions, round) to (field, costs, is_in_domain). The arguments must
  // outlive the search. The box of `geometry` supplies start points and length scales.
  FixedActionSearch(const VectorFunction& round_function, const ConstraintGeometry& geometry,
                    const ActionDistribution& distribution, size_t block_index);

  // Returns the best action found within `bounds`, which is infeasible if every start point is.
  FixedAction find_best_action(const SearchBox& bounds,
                               const std::optional<Vector>& extra_start = {}) const;

 private:
  FixedAction evaluate_action(Vector point, const SearchBox& bounds) const;
  FixedAction find_domain_boundary(const FixedAction& feasible_action, Vector infeasible_point,
                                   const SearchBox& bounds) const;
  // Returns the result of a descent from each start, by ascending cost.
  std::vector<FixedAction> find_local_minima(const std::vector<Vector>& start_points,
                                             const SearchBox& bounds) const;
  FixedAction minimize_cost(FixedAction incumbent, const SearchBox& bounds,
                            const std::vector<FixedAction>& known_minima) const;
  // Returns the relative distance from `origin` to `point` in the block's coordinates.
  double compute_relative_distance(const Vector& point, const Vector& origin) const;

  const VectorFunction& round_function_;
  const ConstraintGeometry& geometry_;
  const ActionDistribution& distribution_;
  size_t block_index_;
};

// Returns the outputs of `round_function` for `actions` in `rounds`, with one row for each round.
Matrix evaluate_rounds(const VectorFunction& round_function, const Matrix& actions,
                       const Vector& rounds);

}  // namespace gradplay
