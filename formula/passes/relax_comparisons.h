// Replaces comparisons, whose values are 0 or 1, by weights between 0 and 1. A where() whose
// condition is such a weight becomes the convex combination of its branches.
#pragma once

#include <functional>

#include "formula/ir/graph.h"

namespace gradplay {

inline bool is_inequality(Expr e) { return e->op == Op::kLess || e->op == Op::kLessEqual; }

// Returns b - a for the inequality a < b or a <= b. It is positive where the inequality holds.
Expr build_slack(Expr inequality);

// Calls `build_weight` once for each inequality of `root`. It returns a weight of the same shape,
// or a null Expr to keep the inequality. Where all weights are 0 or 1, the value is unchanged.
Expr relax_comparisons(Expr root, const std::function<Expr(Expr inequality)>& build_weight);

}  // namespace gradplay
