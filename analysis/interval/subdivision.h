// Finds all solutions of a ComplementaritySystem by branch and prune. A box is split into the cases
// of the complementarity conditions and bisected until interval Newton steps exclude it, or
// Krawczyk's test proves that it contains one solution. The result is deterministic.
#pragma once

#include "analysis/interval/complementarity_system.h"

namespace gradplay {

// Every solution in the searched ranges lies in a box of `solutions` or of `unresolved_boxes`.
struct SubdivisionResult {
  // Each box is as narrow as rounding errors permit, and contains exactly one root of the equations
  // of one case. The inequalities hold there within rounding error. Boxes that intersect may
  // contain the same solution.
  std::vector<IntervalBox> solutions;
  // Boxes around singular solutions, poles and jumps, and those left at the work limit.
  std::vector<IntervalBox> unresolved_boxes;
  bool has_reached_work_limit = false;
  double operation_count = 0;
};

// `max_operation_count` is in the unit of IntervalFunction::operation_count(). Both maxima are work
// limits.
SubdivisionResult find_all_solutions(const ComplementaritySystem& system,
                                     double max_operation_count,
                                     size_t max_solution_count = SIZE_MAX);

}  // namespace gradplay
