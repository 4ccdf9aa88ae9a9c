#include "analysis/interval/smooth_composites.h"

#include "formula/ir/composites.h"
#include "formula/ir/ops.h"
#include "formula/passes/rewrite.h"

namespace gradplay {
namespace {

// Returns a if `node` is where(a < b, ...), or else the null expression.
Expr get_tested_argument(Expr node) {
  const bool is_test = node->op == Op::kWhere && node->operands[0]->op == Op::kLess;
  return is_test ? node->operands[0]->operands[0] : Expr();
}

// Returns whether `node` is log2 or log10, and `quotient` is its term log(a) / log(base).
bool is_corrected_logarithm(Expr node, Expr quotient) {
  if (quotient->op != Op::kDiv && quotient->op != Op::kMul) return false;
  for (const Expr factor : quotient->operands) {
    if (factor->op != Op::kLog) continue;
    for (const double base : {2.0, 10.0}) {
      const Expr logarithm = compute_logarithm(factor->operands[0], base);
      if (node == logarithm || node == make_simplifier()(logarithm)) return true;
    }
  }
  return false;
}

// Returns the replacement of `node`, or the null expression.
Expr match_composite(Expr node) {
  if (node->op != Op::kDiv && node->op != Op::kAdd) return {};
  for (const Expr operand : node->operands) {
    if (node->op == Op::kAdd && is_corrected_logarithm(node, operand)) return operand;
    const Expr a = get_tested_argument(operand);
    if (a && node == sigmoid(a)) return 1 / (1 + exp(-a));
    if (a && node == softplus(a)) return apply_elementwise(Op::kLog1p, {exp(a)});
  }
  return {};
}

}  // namespace

std::vector<Expr> rewrite_smooth_composites(std::vector<Expr> expressions) {
  Rewriter rewriter([&rewriter](Expr node, std::vector<Expr> operands) {
    const Expr replacement = match_composite(node);
    return replacement ? rewriter(replacement) : remake_node(node, std::move(operands));
  });
  for (Expr& expression : expressions) expression = rewriter(expression);
  return expressions;
}

}  // namespace gradplay
