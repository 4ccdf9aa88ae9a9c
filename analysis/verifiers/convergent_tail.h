// Verifies that a sequence converges, without a derivative: its range over each doubling of the
// clock falls geometrically, so the sum of the remaining ranges bounds the distance to the limit.
// It applies at kinks and degenerate points, to large systems, and to recorded trajectories.
#pragma once

#include <span>

#include "analysis/verifiers/certificate.h"
#include "analysis/verifiers/tolerances.h"

namespace gradplay {

// A part of a sequence that ends at twice the clock of the previous part, or later.
struct Epoch {
  Vector low, high;
  Vector end_point;
};

// The certificate's `point` and `uncertainty` have the coordinates of `epochs`. The caller must
// check that the limit is a rest point, since a sequence may only be slowing down for a while.
Certificate verify_convergent_tail(std::span<const Epoch> epochs, const Tolerances& tolerances);

}  // namespace gradplay
