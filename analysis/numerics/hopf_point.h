// The local analysis of a Hopf point: its critical eigenvector, and the sign of its first Lyapunov
// coefficient, which is negative if the emerging cycle attracts within the centre manifold.
#pragma once

#include <functional>
#include <optional>

#include "analysis/numerics/decompositions.h"

namespace gradplay {

// The sign of the first Lyapunov coefficient of a Hopf point.
enum class Criticality : uint8_t { kSupercritical, kSubcritical, kDegenerate };

// Returns the eigenpair of `matrix` whose eigenvalue is nearest to `eigenvalue`. Its eigenvector is
// empty if the solver fails.
Eigenpair find_nearest_eigenpair(const Matrix& matrix, Complex eigenvalue);

// `compute_jacobian` takes a displacement from a rest point with the simple eigenvalues
// ±i `frequency`. `scales` holds the typical range of each coordinate. Returns nullopt if finite
// differences of the Jacobian do not converge.
std::optional<Criticality> compute_criticality(
    const std::function<Matrix(const Vector& displacement)>& compute_jacobian, double frequency,
    const Vector& scales);

}  // namespace gradplay
