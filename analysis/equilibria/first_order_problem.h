// States the first-order conditions of all players as complementarity problems. A box needs one
// problem. A simplex, budget, ball or sphere is covered by one chart for each coordinate that may
// be the largest, which eliminates the multiplier of its constraint.
#pragma once

#include "analysis/field/constraint_geometry.h"
#include "analysis/interval/complementarity_system.h"

namespace gradplay {

// In box widths. A point this near to the search box counts as inside it.
inline constexpr double kBoxTolerance = 1e-9;

// The conditions in one combination of the blocks' charts.
struct FirstOrderProblem {
  ComplementaritySystem system;
  IntervalFunction joint_action;  // as a function of the system's unknowns
};

// The count is exponential in the number of blocks, so it may exceed any integer type.
double count_first_order_problems(const ConstraintGeometry& geometry);

// Every critical point in the search box solves at least one of the problems. Returns nullopt if
// the game's expressions are too large.
std::optional<FirstOrderProblem> build_first_order_problem(const SymbolicGame& game,
                                                           const ConstraintGeometry& geometry,
                                                           size_t problem_index);

}  // namespace gradplay
