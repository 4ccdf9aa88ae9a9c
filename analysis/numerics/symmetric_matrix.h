// Eigenvalues and definiteness of symmetric matrices. Every result is NaN if the matrix is not
// finite or the solver does not converge, so that no comparison with it succeeds.
#pragma once

#include "analysis/numerics/linear_algebra.h"

namespace gradplay {

struct LeastEigenpair {
  double value = NAN;  // infinite for an empty matrix
  Vector direction;
};

double compute_least_eigenvalue(const Matrix& symmetric);
// Scales the rows and columns to a unit diagonal first, which preserves the eigenvalue's sign and
// makes it independent of units. `direction` is in the original coordinates.
LeastEigenpair compute_least_scaled_eigenpair(const Matrix& symmetric);

double compute_spectral_norm(const Matrix& a);
// Returns an orthonormal basis of the span of the independent columns of `basis`.
Matrix orthonormalize_columns(Matrix basis);

}  // namespace gradplay
