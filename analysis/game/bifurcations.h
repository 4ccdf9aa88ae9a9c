// Computes a one-parameter bifurcation diagram. It continues the rest points, then the cycles and
// periodic orbits that emerge from their Hopf points and flips or that attract a sample of orbits.
#pragma once

#include "analysis/continuation/bifurcation_diagram.h"

namespace gradplay {

// `instance` is a function of the variable `param`, which represents param_range.param.
BifurcationDiagram compute_bifurcation_diagram(const GameInstance& instance, Expr param,
                                               const ParameterRange& param_range);

}  // namespace gradplay
