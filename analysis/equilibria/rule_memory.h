// The memory of a custom rule at a rest point: its steady state, and its effect on the stability of
// the mean dynamics.
#pragma once

#include <functional>

#include "analysis/equilibria/critical_points.h"

namespace gradplay {

// One round of the rules at a state that holds the actions and the memory.
struct RoundLinearization {
  Vector next_state;
  Matrix state_jacobian;
  Matrix action_jacobian;  // of the current actions, which are elements of the state
};

struct SteadyState {
  Vector state;
  // Other steady states with the same actions, such as another sum of past squared gradients.
  std::vector<Vector> alternatives;
};

// Solves for the memory that a round leaves unchanged, with the actions of `state` held constant.
// An element that changes by a constant, such as a counter, takes its value in round `round_count`.
// Returns nullopt if the memory oscillates or has no such value.
std::optional<SteadyState> find_steady_state(
    const std::function<RoundLinearization(const Vector&)>& linearize_round, Vector state,
    int64_t round_count);

// Returns the Jacobian of the round, memory included, at a given largest step size.
using StepJacobian = std::function<Matrix(double step)>;

// Checks `flow` against the round at small steps, whose multipliers near 1 are 1 + step times the
// eigenvalues of the mean dynamics of actions and memory together. Returns `flow` if they agree,
// and otherwise their verdict or an undecided one.
FlowStability reconcile_with_round(const FlowStability& flow, const StepJacobian& compute_jacobian,
                                   double actual_step, bool has_active_constraints);

FlowStability make_undecided_flow(std::string reason);

}  // namespace gradplay
