// The formula language computes sigmoid, softplus, log2 and log10 with branches that avoid overflow
// or rounding errors. Interval evaluation would report a jump at each branch.
#pragma once

#include "formula/ir/graph.h"

namespace gradplay {

// Replaces each of those functions in `expressions` by a formula without branches that is equal in
// real arithmetic. Their symbolic derivatives keep their branches.
std::vector<Expr> rewrite_smooth_composites(std::vector<Expr> expressions);

}  // namespace gradplay
