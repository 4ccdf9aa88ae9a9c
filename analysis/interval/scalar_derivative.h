// Forward-mode symbolic differentiation of a ScalarGraph.
#pragma once

#include "analysis/interval/scalar_graph.h"

namespace gradplay {

// Returns the derivative of each of `nodes` with respect to `variable`, by node index. `nodes` must
// be a result of collect_dependencies(). The enclosure of a derivative over a box that contains a
// kink contains both one-sided derivatives.
NodeList differentiate_nodes(ScalarGraph& graph, const NodeList& nodes, NodeIndex variable);

}  // namespace gradplay
