// The stability of a rest point at which the linearisation does not decide: one with eigenvalues on
// the imaginary axis, on a weakly active constraint, or on a kink.
#pragma once

#include "analysis/equilibria/critical_points.h"
#include "analysis/equilibria/local_linearization.h"

namespace gradplay {

// Returns analyze_flow_stability(model), with a marginal result replaced by the verdict of the
// nonlinear terms where they give one. `model` linearises `field`.
FlowStability analyze_nonlinear_stability(const VectorField& field,
                                          const LocalLinearization& model);

// Returns a stable result if every orbit near the point approaches it. The velocity need not vanish
// at the point, which may lie on a kink.
std::optional<FlowStability> analyze_kink_stability(const VectorField& field,
                                                    const LocalLinearization& model);

}  // namespace gradplay
