// The cycles of the mean dynamics as an OrbitCurve, discretised by collocation.
#pragma once

#include "analysis/continuation/collocation.h"
#include "analysis/continuation/orbit_curve.h"

namespace gradplay {

// Returns a factory for the cycles that emerge at `hopf_point`, which must be interior.
SeedFactory make_hopf_seeds(const CollocationSolver& solver, const ParameterRange& param_range,
                            const Bifurcation& hopf_point);

// Returns the seed at the cycle `orbit`, directed towards larger values of the param.
OrbitSeed make_cycle_seed(const CollocationSolver& solver, const ParameterRange& param_range,
                          const MeshOrbit& orbit);

}  // namespace gradplay
