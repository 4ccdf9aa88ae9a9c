// A damped active-set Newton method for the roots of a projected VectorField, in the interior or on
// the boundary of the spaces. Steps are minimum-norm least-squares solutions, so the Jacobian may
// be singular.
#pragma once

#include "analysis/equilibria/local_linearization.h"

namespace gradplay {

// Returns a root, or nullopt on failure. On a continuum the root is approximately the nearest to
// `start`. `keep_active_set` restricts the search to the face of `start`, which finds the repelling
// points on that face. The result may have `is_flat` set.
std::optional<LocalLinearization> find_root(const VectorField& field, const Vector& start,
                                            bool keep_active_set = false);

// Runs Newton's method on the field multiplied by a pole at each of `known_roots` (deflation),
// which repels it from them. Returns a start for find_root() near another root, or nullopt.
std::optional<Vector> approach_new_root(const VectorField& field, const Vector& start,
                                        const std::vector<Vector>& known_roots);

// Returns a basis of the null space of the Jacobian at `root`. Each vector is one box width long.
std::vector<Vector> compute_null_directions(const ConstraintGeometry& geometry,
                                            const LocalLinearization& root);

}  // namespace gradplay
