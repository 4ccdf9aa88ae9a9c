// Expands tensor expressions into the scalar operations of a ScalarGraph.
#pragma once

#include "analysis/interval/scalar_graph.h"

namespace gradplay {

// Limits the memory of a graph to about 20 MB, and one evaluation to a few milliseconds.
inline constexpr size_t kMaxScalarNodes = 300'000;

// The elements of expressions, in row-major order.
using ScalarBindings = std::unordered_map<Expr, NodeList>;

// Returns the concatenated elements of `outputs`. `bindings` supplies the variables and the round
// index. Returns nullopt if one of them is missing, or if `graph` would exceed kMaxScalarNodes.
std::optional<NodeList> scalarize(ScalarGraph& graph, const std::vector<Expr>& outputs,
                                  ScalarBindings bindings);

}  // namespace gradplay
