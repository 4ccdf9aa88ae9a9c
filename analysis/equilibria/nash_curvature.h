// The second-order condition of one player: the minimum of its own curvature over the directions in
// which its cost does not rise to first order.
#pragma once

#include <functional>

#include "analysis/numerics/linear_algebra.h"

namespace gradplay {

// The directions d with n·d = 0 for each n in `equalities`, and n·d >= 0 for each of
// `inequalities`.
struct CriticalCone {
  std::vector<Vector> equalities, inequalities;
};

struct Curvature {
  double value = INFINITY;  // NaN if it was not computed; infinite if the cone is a point
  double margin = 0;        // bounds the error of `value`
  double max_magnitude = 0;
  // These describe the subspace of the equalities. The rows of `flat_directions` span the
  // eigenvectors that are not certainly positive, and `inverse` inverts the Hessian on the others.
  Matrix flat_directions, inverse;

  bool is_positive() const { return value > margin; }
  bool is_negative() const { return value < -margin; }
};

// Minimises d·H·d over the directions of `cone` for which d / `scales` has norm 1. The minimum is
// an eigenvalue on some face of the cone, so this decides copositivity. `error` bounds that of each
// element of `hessian`.
Curvature minimize_curvature(const Matrix& hessian, const Matrix& error, const CriticalCone& cone,
                             const Vector& scales);

// Returns the smallest eigenvalue on the invariant subspace that contains `start`, by Lanczos
// iteration. The margin includes the residual of its eigenvector. `multiply` returns an empty
// vector to end the iteration.
Curvature estimate_min_eigenvalue(const std::function<Vector(const Vector&)>& multiply,
                                  const Vector& start);

}  // namespace gradplay
