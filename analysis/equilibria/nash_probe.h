// Tests one player's best reply where derivatives up to the second do not decide it: at degenerate
// points, kinks and cusps. It finds the sign of the change of the cost on small spheres.
#pragma once

#include "analysis/equilibria/nash_first_order.h"
#include "analysis/numerics/sphere_search.h"

namespace gradplay {

// The vectors and matrices are in the coordinates of the block.
struct ProbeRegion {
  size_t block_index = 0;
  Matrix directions;  // its rows span the spheres
  // If it is not empty, the inverse of the Hessian on the complement of `directions`. The cost is
  // then minimised over that complement at every sample (Lyapunov-Schmidt reduction).
  Matrix inverse_hessian;
  double min_radius = 0;  // in box widths; well above the error of the point
  Vector gradient_error;  // at the point
};

LocalSign probe_cost(GameEvaluator& evaluator, const FirstOrderModel& model,
                     const ProbeRegion& region);

// Returns whether a few samples on the smallest sphere show a cost that is lower or decreasing.
bool has_nearby_descent(GameEvaluator& evaluator, const FirstOrderModel& model,
                        const ProbeRegion& region);

}  // namespace gradplay
