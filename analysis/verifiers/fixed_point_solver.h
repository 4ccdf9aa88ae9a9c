// Newton's method for a fixed point of a map that is derived from a DynamicalSystem, such as its
// p-th iterate or a Poincaré map.
//
// The state of a rule can have directions that never affect the actions, such as a common shift of
// softmax weights, or the weight of an action whose probability has underflowed. The state may
// drift along them for ever, so the solver works in the quotient space.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "analysis/dynamics/dynamical_system.h"
#include "analysis/dynamics/orbit_batch.h"

namespace gradplay {

struct MapLinearization {
  Vector end_state;
  Matrix jacobian;  // in the tangent coordinates
};

struct FixedPointProblem {
  const DynamicalSystem& system;
  std::function<std::optional<MapLinearization>(const Vector& state)> linearize;
  Vector scale;               // of each tangent coordinate
  Vector section_normal;      // if not empty, the scaled solution moves only orthogonally to it
  double jacobian_error = 0;  // smaller singular values count as 0
  double target_residual = 0;
};

// Lengths are maximum norms in units of the scale.
struct FixedPointSolution {
  Vector state;
  double residual = 0;
  double distance = 0;  // from the initial guess
  double jacobian_norm = 0;
  std::vector<Complex> multipliers;          // by descending modulus
  std::vector<Complex> initial_multipliers;  // at the initial guess
  double first_step_error = 0;  // the distance from the first Newton iterate, divided by `distance`
  bool has_drift = false;
};

// Returns the iterate with the smallest residual, or nullopt if the map is undefined at `state`.
std::optional<FixedPointSolution> solve_fixed_point(const FixedPointProblem& problem, Vector state);

// Propagates the identity matrix along one orbit, with one lane for each tangent coordinate.
class MonodromyTracker {
 public:
  MonodromyTracker(const DynamicalSystem& system, const Vector& state);

  void advance(int64_t step_count) { batch_.advance_tangents(step_count); }
  MapLinearization get_linearization() { return {batch_.get_state(), batch_.get_tangents()}; }

 private:
  OrbitBatch batch_;
};

// Returns `state` with its clock and each other element advanced by `factor` times `drift`.
Vector extrapolate_state(Vector state, const Vector& drift, double factor);

// Returns the number of rounds after which the explicit dependence of a step on time repeats, as
// with a ring buffer or alternating moves. It is 1 if there is no such dependence, or no period.
int64_t find_forcing_period(const DynamicalSystem& system, const Vector& state);

}  // namespace gradplay
