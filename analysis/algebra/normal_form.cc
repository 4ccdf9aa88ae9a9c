#include "analysis/algebra/normal_form.h"

#include "analysis/interval/scalarize.h"
#include "formula/ir/ops.h"
#include "formula/passes/rewrite.h"

namespace gradplay {
namespace {

constexpr int64_t kMaxDrawCount = 4096;
constexpr double kLabelRound = 1000;  // any round serves to label the draws

// Applies the operations of a ScalarGraph to polynomials.
class OperationConverter {
 public:
  explicit OperationConverter(Algebra& algebra) : algebra_(algebra) {}

  Polynomial convert(Op op, Polynomial a, const Polynomial& b, const Polynomial& c) {
    if (op == kBlendOp) return blend(a, b, c);
    switch (op) {
      case Op::kNeg:
        return algebra_.scale(a, -1);
      case Op::kAdd:
      case Op::kSub:
        return algebra_.add(std::move(a), b, op == Op::kAdd ? 1 : -1);
      case Op::kMul:
        return algebra_.multiply(a, b);
      case Op::kDiv:
        return algebra_.multiply(a, algebra_.power(b, -1));
      case Op::kSqrt:
        return algebra_.power(a, 0.5);
      case Op::kPow:
        if (const auto exponent = get_constant_value(b)) return algebra_.power(a, *exponent);
        return algebra_.apply(Op::kExp, algebra_.multiply(b, algebra_.apply(Op::kLog, a)));
      case Op::kExpm1:
        return algebra_.add(algebra_.apply(Op::kExp, a), one_, -1);
      case Op::kLog1p:
        return algebra_.apply(Op::kLog, algebra_.add(std::move(a), one_));
      case Op::kAbs:
        return blend(compare({}, a), a, algebra_.scale(a, -1));
      case Op::kMax:
        return blend(compare(a, b), b, a);
      case Op::kMin:
        return blend(compare(a, b), a, b);
      case Op::kLess:
        return compare(a, b);
      case Op::kLessEqual:
        return algebra_.add(one_, compare(b, a), -1);
      case Op::kEqual:
        return algebra_.add(one_, test_unequal(a, b), -1);
      case Op::kWhere:
        return blend(test_unequal(a, {}), b, c);
      case Op::kAtan2:
        throw AlgebraError("atan2 has no normal form");
      default:
        return algebra_.apply(op, a);
    }
  }

 private:
  Polynomial compare(const Polynomial& lower, const Polynomial& upper) {
    return algebra_.apply(kStepOp, algebra_.add(upper, lower, -1));
  }
  Polynomial test_unequal(const Polynomial& a, const Polynomial& b) {
    Polynomial is_less = compare(a, b);
    return algebra_.add(std::move(is_less), compare(b, a));
  }
  Polynomial blend(const Polynomial& weight, const Polynomial& a, const Polynomial& b) {
    return algebra_.add(algebra_.multiply(weight, algebra_.add(a, b, -1)), b);
  }

  Algebra& algebra_;
  Polynomial one_ = make_constant_polynomial(1);
};

// Returns the node with a comparison against an infinite constant resolved, as in clip(x, 0, inf).
ScalarNode remove_infinite_bound(const ScalarGraph& graph, const ScalarNode& node) {
  for (const int side : {0, 1}) {
    const double bound = graph.get_constant(node.operands[side]).value_or(0);
    if (!std::isinf(bound)) continue;
    if (node.op == (bound > 0 ? Op::kMin : Op::kMax)) {
      return {Op::kAdd, {node.operands[1 - side]}};
    }
    if (node.op == Op::kLess || node.op == Op::kLessEqual) {
      return {.value = (bound > 0) == (side == 1) ? 1.0 : 0.0};
    }
  }
  return node;
}

}  // namespace

struct NormalForm::Scalars {
  ScalarGraph graph;
  std::vector<NodeList> outputs;
  std::unordered_map<NodeIndex, Polynomial> inputs;
};

NormalForm::NormalForm(Expr variable, const std::vector<Expr>& expressions)
    : round_input_(static_cast<AtomIndex>(variable.size())), scalars_(std::make_unique<Scalars>()) {
  const auto add_input = [&](Atom::Input kind) {
    const NodeIndex node = scalars_->graph.add_variable();
    scalars_->inputs[node] = algebra_.add_input(kind);
    return node;
  };
  ScalarBindings bindings = {{variable, {}}};
  while (std::ssize(bindings[variable]) < variable.size()) {
    bindings[variable].push_back(add_input(Atom::kAction));
  }
  bindings[make_round_index()] = {add_input(Atom::kRound)};

  // Elements of different nodes are the same draw if they have the same value in one round.
  std::map<double, NodeIndex> draws;
  Rewriter labeller(remake_node, {{make_round_index(), kLabelRound}});
  for (const Expr node : sort_topologically(expressions)) {
    if (node->op != Op::kUniform) continue;
    if (node.size() + std::ssize(draws) > kMaxDrawCount || !is_constant(labeller(node))) {
      throw AlgebraError("the draws cannot be enumerated");
    }
    for (const double label : evaluate_constant(labeller(node)).values) {
      if (!draws.contains(label)) draws[label] = add_input(Atom::kDraw);
      bindings[node].push_back(draws[label]);
    }
  }

  const std::optional<NodeList> elements = scalarize(scalars_->graph, expressions, bindings);
  if (!elements) throw AlgebraError("the expressions have too many scalar operations");
  for (auto first = elements->begin(); const Expr expression : expressions) {
    scalars_->outputs.emplace_back(first, first + expression.size());
    first += expression.size();
  }
}

NormalForm::~NormalForm() = default;

std::vector<Polynomial> NormalForm::convert(size_t index) {
  const ScalarGraph& graph = scalars_->graph;
  const NodeList& outputs = scalars_->outputs[index];
  const NodeList nodes = graph.collect_dependencies(outputs);
  std::vector<int> use_counts(graph.size());
  for (const NodeIndex output : outputs) ++use_counts[output];
  for (const NodeIndex node : nodes) {
    for (const NodeIndex operand : graph[node].operands) ++use_counts[operand];
  }

  OperationConverter converter(algebra_);
  std::vector<std::optional<Polynomial>> values(graph.size());  // empty for an infinite constant
  const auto get_value = [&](NodeIndex node) -> Polynomial& {
    if (!values[node]) throw AlgebraError("a constant is not finite");
    return *values[node];
  };
  for (const NodeIndex node_index : nodes) {
    const auto [op, operands, constant] = remove_infinite_bound(graph, graph[node_index]);
    auto [a, b, c] = operands;
    if (op == Op::kConstant) {
      if (std::isfinite(constant)) values[node_index] = make_constant_polynomial(constant);
    } else if (op == Op::kVariable) {
      values[node_index] = scalars_->inputs.at(node_index);
    } else {
      // Accumulating into the larger operand, at its only use, makes a long sum take linear time.
      if (op == Op::kAdd && get_value(b).size() > get_value(a).size()) std::swap(a, b);
      const bool is_only_use = use_counts[a] == 1 && a != ScalarGraph::kZero;
      values[node_index] =
          converter.convert(op == Op::kWhere && graph.is_boolean(a) ? kBlendOp : op,
                            is_only_use ? std::move(get_value(a)) : algebra_.scale(get_value(a), 1),
                            get_value(b), get_value(c));
    }
  }
  std::vector<Polynomial> result;
  for (const NodeIndex output : outputs) result.push_back(get_value(output));
  return result;
}

}  // namespace gradplay
