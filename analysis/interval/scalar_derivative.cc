#include "analysis/interval/scalar_derivative.h"

namespace gradplay {
namespace {

// A node with arithmetic operators.
struct Term {
  ScalarGraph* graph;
  NodeIndex index;

  Term apply(Op op) const { return {graph, graph->add_operation(op, index)}; }
  Term apply(Op op, Term b) const { return {graph, graph->add_operation(op, index, b.index)}; }
  Term apply(Op op, Term b, Term c) const {
    return {graph, graph->add_operation(op, index, b.index, c.index)};
  }
  Term operator-() const { return apply(Op::kNeg); }
  Term operator+(Term b) const { return apply(Op::kAdd, b); }
  Term operator-(Term b) const { return apply(Op::kSub, b); }
  Term operator*(Term b) const { return apply(Op::kMul, b); }
  Term operator/(Term b) const { return apply(Op::kDiv, b); }
};

// `result` is op(a, b, c), and `derivatives` are those of a, b and c.
Term differentiate_operation(Op op, Term result, const std::array<Term, 3>& operands,
                             const std::array<Term, 3>& derivatives) {
  const auto [a, b, c] = operands;
  const auto [da, db, dc] = derivatives;
  const Term zero{result.graph, ScalarGraph::kZero};
  const Term one{result.graph, ScalarGraph::kOne};
  if (op == kBlendOp) return a.apply(kBlendOp, db, dc) + da * (b - c);
  // clang-format off
  switch (op) {
    case Op::kNeg:   return -da;
    case Op::kAbs:   return a.apply(Op::kLess, zero).apply(Op::kWhere, -da, da);
    case Op::kSqrt:  return da / (result + result);
    case Op::kExp:   return da * result;
    case Op::kExpm1: return da * a.apply(Op::kExp);
    case Op::kLog:   return da / a;
    case Op::kLog1p: return da / (one + a);
    case Op::kSin:   return da * a.apply(Op::kCos);
    case Op::kCos:   return -da * a.apply(Op::kSin);
    case Op::kTan:   return da * (one + result * result);
    case Op::kAsin:  return da / (one - a * a).apply(Op::kSqrt);
    case Op::kAcos:  return -da / (one - a * a).apply(Op::kSqrt);
    case Op::kAtan:  return da / (one + a * a);
    case Op::kSinh:  return da * a.apply(Op::kCosh);
    case Op::kCosh:  return da * a.apply(Op::kSinh);
    case Op::kTanh:  return da * (one - result * result);
    // sqrt(atan(1)) encloses sqrt(pi) / 2, which no constant equals.
    case Op::kErf:   return da * (-(a * a)).apply(Op::kExp) / one.apply(Op::kAtan).apply(Op::kSqrt);
    case Op::kPow:   return da * (b * a.apply(Op::kPow, b - one)) + db * result * a.apply(Op::kLog);
    case Op::kAtan2: return (da * b - db * a) / (a * a + b * b);
    case Op::kAdd:   return da + db;
    case Op::kSub:   return da - db;
    case Op::kMul:   return da * b + db * a;
    case Op::kDiv:   return (da - db * result) / b;
    case Op::kMax:   return a.apply(Op::kLess, b).apply(Op::kWhere, db, da);
    case Op::kMin:   return b.apply(Op::kLess, a).apply(Op::kWhere, db, da);
    case Op::kWhere: return a.apply(Op::kWhere, db, dc);
    default:         return zero;  // piecewise constant
  }
  // clang-format on
}

}  // namespace

NodeList differentiate_nodes(ScalarGraph& graph, const NodeList& nodes, NodeIndex variable) {
  NodeList derivatives(graph.size(), ScalarGraph::kZero);
  derivatives[variable] = ScalarGraph::kOne;
  for (const NodeIndex index : nodes) {
    const ScalarNode node = graph[index];
    std::array<Term, 3> operands{};
    std::array<Term, 3> operand_derivatives{};
    bool is_constant = true;
    for (size_t i = 0; i < operands.size(); ++i) {
      operands[i] = {&graph, node.operands[i]};
      operand_derivatives[i] = {&graph, derivatives[node.operands[i]]};
      is_constant &= derivatives[node.operands[i]] == ScalarGraph::kZero;
    }
    if (is_constant) continue;
    derivatives[index] =
        differentiate_operation(node.op, {&graph, index}, operands, operand_derivatives).index;
  }
  return derivatives;
}

}  // namespace gradplay
