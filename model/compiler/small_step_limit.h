// Derives the mean dynamics from one round of the rules, as the limit of small step sizes.
//
// A round maps the actions x and the memory s to X(x, s, e) and S(x, s, e), where e scales every
// step. Memory that relaxes at e = 0, such as momentum, is fast: it tracks the solution s*(x) of
// s = S(x, s, 0). With R = (I - dS/ds)^-1 at s*, the velocity u solves
//
//   (I + dX/ds R R dS/dx) u = dX/de + dX/ds R dS/de.
//
// The term on the left is the lag of the memory behind the moving s*. All other state keeps its
// initial value, so without fast memory u is dX/de in the first round.
#pragma once

#include "model/compiler/symbolic_game.h"

namespace gradplay {

struct SmallStepLimitOptions {
  Expr point;       // the joint action from which the round starts
  Expr step_scale;  // the variable e
  Expr time_scale;  // multiplies the velocity
  Expr round;       // replaces the round index
};

// Treats memory as fast only if round_map.has_custom_memory is set and the memory is small enough
// for dense matrices.
Expr build_small_step_limit(const ExpectedRound& round_map, const SmallStepLimitOptions& options);

}  // namespace gradplay
