// Jumps in draws: discontinuities of a sampled cost whose location depends on both a random draw
// and an action, as in where(bid > uniform(0, 1), ...). The expected cost is smooth there, but the
// gradient of a sample omits the jump and is biased.
#pragma once

#include <functional>
#include <vector>

#include "model/game/experiment_scope.h"

namespace gradplay {

// A variable of a cost that holds one action of a player, or the stacked actions of its group.
struct ActionVariable {
  Expr variable;
  size_t player_index = 0;
  bool is_differentiated = true;  // only the jumps that such a variable moves are reported
};

struct DrawJump {
  Expr node;                   // a comparison, floor or argsort
  bool is_smoothable = false;  // a floor, or an inequality whose sides cross transversally
};

// Finds jumps by bisection between random values of the draws that depend on `draw_index`. It may
// miss a jump that few draws reach, but never reports a continuous cost. Thread-safe.
std::vector<DrawJump> find_draw_jumps(ParamTable& params, Expr cost, Expr draw_index,
                                      const std::vector<ActionVariable>& actions);

// Replaces each jump by a Gaussian kernel, so that the derivatives of a sample average estimate
// those of the expectation. `average` returns the mean of an expression over the draws. The
// bandwidth varies with `sample_id`, so that the spread between samples includes the kernel's bias.
// Returns a null Expr if a jump is not smoothable.
Expr smooth_draw_jumps(Expr cost, const std::vector<DrawJump>& jumps, Expr sample_id,
                       const std::function<Expr(Expr)>& average);

// Returns whether the player's rule or estimator differentiates a sample of its cost.
bool uses_pathwise_gradient(const Player& player);

}  // namespace gradplay
