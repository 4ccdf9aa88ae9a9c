// Builds the players' gradient estimates as formulas in the joint action, the round and the draws,
// by compiling one round in which each rule only records its estimate.
#pragma once

#include "analysis/field/game_instance.h"

namespace gradplay {

// The vectors are projected onto the tangent space of the equality constraints.
struct EstimateFormulas {
  Expr estimate;
  // `estimate` minus a value whose expectation is ω, or ω smoothed over the probes.
  Expr bias_source;
  // For each block: proportional to the radius of its built-in estimator's probes, or else 0.
  Expr probe_radii;
};

// `instance` is the game of repetition 0 in cell `cell_index`. Returns nullopt if the estimators
// cannot be compiled apart from the rules, or are too large.
std::optional<EstimateFormulas> build_estimate_formulas(const Experiment& experiment,
                                                        const GameInstance& instance,
                                                        int64_t cell_index);

}  // namespace gradplay
