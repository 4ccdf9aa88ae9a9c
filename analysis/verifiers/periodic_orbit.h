// Verifies that an orbit converges to a fixed point or to a periodic orbit of a map, or to a rest
// point of a flow. Newton's method solves F^p(x) = x, and the multipliers give the stability.
#pragma once

#include "analysis/verifiers/certificate.h"
#include "analysis/verifiers/fixed_point_solver.h"
#include "analysis/verifiers/tolerances.h"

namespace gradplay {

struct PeriodicCandidate {
  Vector state;        // on the orbit
  Vector scale;        // of each tangent coordinate
  int64_t period = 1;  // any multiple of the minimal period and of the forcing period
  // Whether the orbit has been followed as far as it will be. Only then can it be said to converge
  // slowly, or to stay on an unstable solution.
  bool is_final = false;
};

// `system` is a map, or the Euler step of a flow. The certificate is a `point` or a `cycle` with
// its minimal period, or `recurrent` for a neutral periodic orbit. The failure is kUnstable if the
// solution exists but repels the orbit.
Certificate verify_periodic_orbit(const DynamicalSystem& system, const PeriodicCandidate& candidate,
                                  const Tolerances& tolerances);

struct RestPoint {
  Vector actions;
  std::vector<double> rates;  // of growth along each eigendirection, descending; 0 if neutral
};

// Returns the fixed point to which Newton's method converges from `state`, whatever its stability.
std::optional<RestPoint> find_rest_point(const DynamicalSystem& system, const Vector& state,
                                         const Vector& scale, const Tolerances& tolerances);

}  // namespace gradplay
