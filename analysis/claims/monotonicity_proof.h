// Proves that a weighted field is monotone: that the symmetric part S of its Jacobian is positive
// semidefinite on a convex set, and that the field jumps only upwards.
#pragma once

#include "analysis/claims/symbolic_field.h"

namespace gradplay {

struct MonotonicityProof {
  bool is_monotone = false;
  bool is_strict = false;
  bool is_box_only = false;
  std::vector<Vector> unproved_points;  // candidates for a counterexample
};

// Tries the whole space, and then the search box. Throws AlgebraError.
MonotonicityProof prove_monotone(SymbolicField& field, const Vector& player_weights);

}  // namespace gradplay
