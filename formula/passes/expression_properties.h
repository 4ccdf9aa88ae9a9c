// Static analyses of an expression graph: rounding error, polynomial degree, smoothness and cost.
#pragma once

#include <optional>

#include "formula/ir/graph.h"

namespace gradplay {

// Returns an expression for a first-order bound on the rounding error of each element of `value`.
// It distinguishes rounding noise from a small nonzero value, independently of scale.
Expr build_rounding_error(Expr value);

// Returns an upper bound on the total degree, or nullopt if `value` is not a polynomial.
std::optional<int> compute_polynomial_degree(Expr value);

// Returns whether `value` contains a non-constant abs, floor, max, min, inequality or norm.
bool has_nonsmooth_ops(Expr value);

// Estimates the number of arithmetic operations in one evaluation of `values`.
double count_operations(const std::vector<Expr>& values);

}  // namespace gradplay
