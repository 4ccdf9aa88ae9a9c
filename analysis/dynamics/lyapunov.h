// Lyapunov exponents by the method of Benettin et al. (1980): tangent vectors are propagated by the
// exact derivative of each step and orthonormalised, and the logarithms of their growth are summed.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "analysis/dynamics/dynamical_system.h"

namespace gradplay {

struct ExponentEstimate {
  double value = NAN;   // per unit of the clock; minus infinity if the tangent vanishes
  double error = 0;     // the half-width of the 95% confidence interval
  double duration = 0;  // of the measurement; 0 if the value is computed from multipliers
};

struct LyapunovExponents {
  ExponentEstimate largest;      // inside the invariant subspace, if `transverse` is set
  std::vector<double> spectrum;  // the largest finite exponents, in descending order
  std::optional<ExponentEstimate> transverse;
};

struct TangentOrbit {
  Vector state;
  Vector scale;  // of each tangent coordinate
  Matrix basis;  // if not empty, the scaled tangents are projected onto its orthonormal columns
};

// Returns the `exponent_count` largest exponents of each orbit over about `step_count` steps. The
// error is that of the mean of 16 segments.
std::vector<std::vector<ExponentEstimate>> estimate_exponents(const DynamicalSystem& system,
                                                              std::span<const TangentOrbit> orbits,
                                                              size_t exponent_count,
                                                              int64_t step_count);

// Returns the largest exponent of each orbit. If an orbit stays in a proper affine subspace of the
// state space, the exponents along it and across it are measured separately.
std::vector<LyapunovExponents> measure_largest_exponents(const DynamicalSystem& system,
                                                         std::span<const TangentOrbit> orbits,
                                                         int64_t step_count);

// Sets the spectrum of `exponents`, which are those of `orbit`.
void measure_spectrum(const DynamicalSystem& system, const TangentOrbit& orbit, int64_t step_count,
                      LyapunovExponents& exponents);

}  // namespace gradplay
