// The cost matrices of a game of two players, or of one population against itself.
#pragma once

#include <array>

#include "analysis/finite/finite_game.h"

namespace gradplay::finite {

struct Bimatrix {
  // costs[p](i, j) is the cost of player p's action i against the other player's action j.
  std::array<Matrix, 2> costs;
  // Both players are one population, and a profile is their common strategy.
  bool is_single_population = false;

  bool is_constant_sum() const;
  // Returns the profiles of all pure equilibria, but at most `max_count`.
  std::vector<Vector> find_pure_equilibria(size_t max_count) const;
  // Returns each player's actions that survive iterated strict dominance by pure actions.
  std::array<Indices, 2> find_undominated_actions() const;
};

// Returns nullopt if `game` has another form, or if its matrices are too expensive to evaluate.
std::optional<Bimatrix> tabulate_bimatrix(const FiniteGame& game);

}  // namespace gradplay::finite
