// Encloses all solutions of equations and inequalities that are affine in each of several
// probability vectors. It subdivides boxes, and contracts them by an interval Newton method on the
// Taylor expansion about their centres, which is finite and exact for such functions.
#pragma once

#include "analysis/finite/finite_game.h"

namespace gradplay::finite {

struct MultilinearSystem {
  Indices sizes;  // of the probability vectors
  // values(v, f) is function f at vertex v of the product of simplices, in row-major order of the
  // vertices. The magnitudes must be at most 1.
  Matrix values;
  int64_t equation_count = 0;  // the first functions must be 0, and the others non-negative
  // A vector that is split only after the others, because they probably exclude a solution.
  std::optional<size_t> deferred_vector;
};

struct SolutionEnclosures {
  // The centres of small boxes, as concatenated probability vectors.
  std::vector<Vector> centres;
  // If true, the boxes contain all solutions, and each contains at most one. Otherwise the search
  // stopped at a singular solution or at a limit.
  bool is_complete = false;
};

SolutionEnclosures enclose_solutions(const MultilinearSystem& system, int64_t max_box_count,
                                     OperationBudget& budget);

}  // namespace gradplay::finite
