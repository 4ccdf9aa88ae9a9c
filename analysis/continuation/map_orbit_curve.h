// The periodic orbits of the expected round as an OrbitCurve. A position is the state at one round
// of the orbit, followed by the param.
#pragma once

#include "analysis/continuation/orbit_curve.h"
#include "analysis/equilibria/update_map_stability.h"

namespace gradplay {

inline constexpr int kMaxMapPeriod = 16;

// The referenced objects must outlive every curve that is made from it.
struct MapOrbitProblem {
  const UpdateMap& update_map;
  const ConstraintGeometry& geometry;
  const ParameterRange& param_range;
  OperationBudget& budget;
};

// Returns a factory for the orbits of period 2 that emerge at `flip`, a flip of a fixed point.
SeedFactory make_flip_seeds(const MapOrbitProblem& problem, const Bifurcation& flip);

// Iterates the map from the joint action `start`. Returns a seed if the trajectory approaches an
// orbit whose period is between 2 and kMaxMapPeriod.
std::optional<OrbitSeed> find_attracting_orbit(const MapOrbitProblem& problem, const Vector& start,
                                               double param);

}  // namespace gradplay
