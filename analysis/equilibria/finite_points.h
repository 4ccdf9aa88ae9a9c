// The list of points of a finite game: first its Nash equilibria, which do not depend on the rules,
// then the other rest points of the rules' mean dynamics.
#pragma once

#include <functional>

#include "analysis/equilibria/critical_points.h"

namespace gradplay {

struct FiniteSearchSummary {
  // Describes the entry of PointSearchResult::points with the same index.
  struct Equilibrium {
    std::optional<int> component_index;
    bool is_convex = false;  // `members` are the vertices of the continuum
    bool has_stability = false;
  };

  std::vector<Equilibrium> equilibria;
  bool has_all_pure = false;
  bool is_up_to_symmetry = false;
  bool is_equilibria_only = false;  // the dynamics and the game's properties were not analysed
};

// Both functions return nullopt unless the exact methods apply; see finite::make_finite_game().

// Lists only the Nash equilibria and their regrets. It has no limit on the number of coordinates.
std::optional<PointSearchResult> search_nash_equilibria(const GameInstance& instance);

// `is_reachable` tells whether the rules can play a profile.
std::optional<PointSearchResult> search_finite_points(
    const GameInstance& instance, const CriticalPointAnalyzer& analyzer, const VectorField& descent,
    const std::function<bool(const Vector&)>& is_reachable, bool is_zero_sum);

}  // namespace gradplay
