// Internal params, which no file can name, with which the analysis selects how costs are compiled.
#pragma once

#include <cmath>

#include "model/game/experiment_scope.h"

namespace gradplay {

// Any value selects the true expected cost: gradients pass through `stop_gradient` and count the
// jumps in draws, whatever gradient the players' rules use.
inline constexpr const char* kTrueCostParam = "#true_cost";

// The value is a flat joint action. In a JointObjective, each member then plays its own coordinates
// of that value, while it observes the other members' usual actions.
inline constexpr const char* kDeviationParam = "#deviation";

// Returns the value of the internal param `name`, or a null Expr if it is not set.
inline Expr find_internal_param(ParamTable& params, const char* name) {
  const Expr unset_value = -HUGE_VAL;
  const Expr value = params.get_value({name, Formula(unset_value, params.experiment().location)});
  return value == unset_value ? Expr() : value;
}

}  // namespace gradplay
