// The Nash verdict on one point, which both the analysis of a game and that of a run use. It first
// refines the point to a critical point within a given uncertainty, and then tests that point.
#pragma once

#include "analysis/equilibria/nash_functions.h"
#include "analysis/equilibria/nash_verifier.h"

namespace gradplay {

// `uncertainty` bounds the distance to the exact point, for each coordinate. The result has no
// sampling error.
NashVerdict verify_nash_point(GameEvaluator& evaluator, const Vector& point,
                              const Vector& uncertainty);

}  // namespace gradplay
