// Compiles an experiment for analysis, into expressions over one flat joint action that lists the
// players in file order. Noise is omitted, random draws in costs are averaged over a fixed sample,
// and the expressions contain no stop-gradient marks.
#pragma once

#include <string>
#include <vector>

#include "engine/program.h"
#include "model/game/action_space.h"
#include "model/game/param_values.h"
#include "model/game/sample_average.h"

namespace gradplay {

struct Experiment;

// The coordinates of one player, or of one member of a group.
struct ActionBlock {
  std::string name;
  size_t player_index = 0;  // in Experiment::players
  int64_t offset = 0;
  int64_t size = 1;
  ActionSpace space;  // a finite player's is the simplex
  bool is_finite = false;
  bool is_fixed = false;  // its rule is `fixed`, so its action is a constant of the dynamics
};

struct SymbolicGame {
  std::vector<ActionBlock> blocks;
  std::vector<std::string> coordinate_names;  // named as `export` names them

  Expr point;          // the flat joint action: the variable on which the expressions below depend
  Expr field;          // omega: each block's gradient of its own cost (a payoff is negated)
  Expr costs;          // one for each block; null if any player defines only its gradient
  Expr projection;     // the nearest feasible joint action
  Expr domain;         // nonzero inside the domain; null if the experiment has none
  Expr step_sizes;     // one for each block; also depends on make_round_index()
  Expr initial_point;  // depends on the repetition and cell indices, not on `point`
  int64_t sample_count = 0;  // the smallest sample size of any cost; 0 if none has draws
  // If `sample_count` is positive: `field` and `costs` under one draw, which stays symbolic.
  Expr pathwise_field, pathwise_costs;
};

SymbolicGame build_symbolic_game(const Experiment& experiment, const ParamValues& params = {});

// Returns the mean dynamics d(point)/dt of the players' rules. The step sizes keep their ratios in
// the last round, scaled so that the largest is 1. Each action space's equality constraints are
// enforced and its inequality constraints are ignored. A custom rule's state is at its quasi-steady
// value, where it has one.
Expr build_mean_velocity(const Experiment& experiment, const ParamValues& params, Expr point);

// One expected round of the actual rules, including their state and the fixed delays.
struct ExpectedRound {
  Step start;    // initializes the state for play from the given point
  Step round;    // may depend on the round index; state that it does not assign is constant
  Expr actions;  // the flat joint action, as a function of the state
  // Whether a custom rule or estimator has state, and declares no `flow` or `mean`.
  bool has_custom_memory = false;
};

// Returns the expected round from `point`, with every step size multiplied by `step_scale`.
ExpectedRound build_expected_round(const Experiment& experiment, const ParamValues& params,
                                   Expr point, Expr step_scale = 1.0);
// Like build_expected_round(), but a message on a lossy link arrives with weight 1 - loss. This
// describes the mean trajectory, whose stability does not imply that of the sample paths.
ExpectedRound build_mean_loss_round(const Experiment& experiment, Expr point);

}  // namespace gradplay
