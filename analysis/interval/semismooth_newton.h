// A local solver for a ComplementaritySystem, for the solutions that subdivision cannot isolate. It
// computes in floating point and proves nothing.
#pragma once

#include "analysis/interval/complementarity_system.h"

namespace gradplay {

struct LocalSolution {
  IntervalBox point;
  // The nullity of the Jacobian, without the directions that change only weights. It is positive on
  // a continuum and at a multiple root.
  int nullity = 0;
};

// Applies Newton's method to z = clamp(z - G(z), bounds) from the midpoint of `start`, with
// minimum-norm steps. Ignores the inequalities. Returns nullopt if it does not converge.
std::optional<LocalSolution> solve_locally(const ComplementaritySystem& system,
                                           const IntervalBox& start);

}  // namespace gradplay
