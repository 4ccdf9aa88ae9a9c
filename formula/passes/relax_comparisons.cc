#include "formula/passes/relax_comparisons.h"

#include <unordered_set>
#include <utility>

#include "formula/ir/ops.h"
#include "formula/passes/rewrite.h"

namespace gradplay {
namespace {

// A branch with weight 0 is masked, since it may be NaN.
Expr blend_branches(Expr weight, Expr true_value, Expr false_value) {
  const Expr combination = weight * true_value + (1 - weight) * false_value;
  return where(weight, where(equal(weight, 1.0), true_value, combination), false_value);
}

}  // namespace

Expr build_slack(Expr inequality) {
  return broadcast(inequality->operands[1] - inequality->operands[0], inequality.shape());
}

Expr relax_comparisons(Expr root, const std::function<Expr(Expr inequality)>& build_weight) {
  std::unordered_set<Expr> relaxed_nodes;  // the original nodes whose replacements are weights
  const auto is_boolean = [&](Expr e) {
    const std::optional<double> value = get_uniform_constant(e);
    return relaxed_nodes.contains(e) || is_inequality(e) || e->op == Op::kEqual || value == 0.0 ||
           value == 1.0;
  };
  return Rewriter([&](Expr node, std::vector<Expr> operands) {
    if (const Expr weight = is_inequality(node) ? build_weight(node) : Expr()) {
      relaxed_nodes.insert(node);
      return weight;
    }
    if (operands.empty()) return node;
    if (!relaxed_nodes.contains(node->operands[0])) return remake_node(node, std::move(operands));
    if (node->op == Op::kWhere) {
      if (is_boolean(node->operands[1]) && is_boolean(node->operands[2])) {
        relaxed_nodes.insert(node);
      }
      return broadcast(blend_branches(operands[0], operands[1], operands[2]), node.shape());
    }
    if (node->op == Op::kEqual && get_uniform_constant(operands[1]) == 0.0) {  // a negation
      relaxed_nodes.insert(node);
      return broadcast(1 - operands[0], node.shape());
    }
    if (node->op == Op::kView) relaxed_nodes.insert(node);
    return remake_node(node, std::move(operands));
  })(root);
}

}  // namespace gradplay
