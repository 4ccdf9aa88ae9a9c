// The result types of the searches for Nash equilibria of a finite game.
#pragma once

#include <optional>

#include "analysis/numerics/linear_algebra.h"
#include "analysis/numerics/search_method.h"

namespace gradplay::finite {

// Limits the memory and the output. A coordination game of 15 actions has 32,767 equilibria.
inline constexpr size_t kMaxEquilibriumCount = 50'000;

// One equilibrium, or a continuum of equilibria.
struct EquilibriumSet {
  std::vector<Vector> points;  // the vertices if `is_convex`, and otherwise samples
  int dimension = 0;
  bool is_convex = false;
  // The connected component of all equilibria that contains the set. Known only in a complete list.
  std::optional<int> component_index;
};

struct EquilibriumList {
  std::vector<EquilibriumSet> sets;
  SearchMethod method = SearchMethod::kPureEnumeration;
  bool is_complete = false;
  bool has_all_pure = false;  // every pure equilibrium is in one of the sets
  // Of the equilibria that differ by a permutation of a group's members, only one is listed.
  bool is_up_to_symmetry = false;
};

// Returns the dimension of the affine hull of `points`, ignoring extents below `tolerance`.
int compute_affine_dimension(std::vector<Vector> points, double tolerance);

}  // namespace gradplay::finite
