#include "analysis/interval/scalar_graph.h"

#include <bit>

namespace gradplay {

size_t ScalarGraph::NodeHash::operator()(const ScalarNode& node) const {
  uint64_t hash = std::bit_cast<uint64_t>(node.value + 0.0) + static_cast<uint64_t>(node.op);
  for (const NodeIndex operand : node.operands) {
    hash = (std::rotl(hash, 29) + operand) * 0x9E3779B97F4A7C15;
  }
  return hash;
}

ScalarGraph::ScalarGraph() {
  add_constant(0);
  add_constant(1);
}

std::optional<double> ScalarGraph::get_constant(NodeIndex index) const {
  return nodes_[index].op == Op::kConstant ? std::optional(nodes_[index].value) : std::nullopt;
}

bool ScalarGraph::is_integer_constant(NodeIndex index) const {
  return nodes_[index].op == Op::kConstant && std::fmod(nodes_[index].value, 1) == 0;
}

NodeList ScalarGraph::collect_dependencies(const NodeList& roots) const {
  std::vector<bool> is_used(size());
  for (const NodeIndex root : roots) is_used[root] = true;
  NodeList dependencies;
  for (auto index = static_cast<NodeIndex>(size()) - 1; index >= 0; --index) {
    if (!is_used[index]) continue;
    dependencies.push_back(index);
    for (const NodeIndex operand : nodes_[index].operands) is_used[operand] = true;
  }
  std::ranges::reverse(dependencies);
  return dependencies;
}

NodeIndex ScalarGraph::add_constant(double value) {
  // NaN differs from itself, so it cannot be a key of `indices_`.
  if (std::isnan(value)) return intern({Op::kSqrt, {add_constant(-1)}});
  return intern({.value = value});
}

NodeIndex ScalarGraph::add_variable() {
  return intern({.op = Op::kVariable, .value = static_cast<double>(size())});
}

NodeIndex ScalarGraph::add_draw() {
  return intern({.op = Op::kUniform, .value = static_cast<double>(size())});
}

NodeIndex ScalarGraph::add_operation(Op op, NodeIndex a, NodeIndex b, NodeIndex c) {
  if ((op == Op::kAdd || op == Op::kMul || op == Op::kEqual) && b < a) std::swap(a, b);
  if (const auto constant = fold_constants(op, {a, b, c})) return *constant;
  if (const auto simplified = simplify(op, a, b, c)) return *simplified;
  return intern({op, {a, b, c}});
}

NodeIndex ScalarGraph::intern(const ScalarNode& node) {
  const auto [it, is_new] = indices_.try_emplace(node, static_cast<NodeIndex>(size()));
  if (is_new) {
    is_boolean_.push_back(has_boolean_result(node));
    nodes_.push_back(node);
  }
  return it->second;
}

bool ScalarGraph::has_boolean_result(const ScalarNode& node) const {
  const auto [a, b, c] = node.operands;
  switch (node.op) {
    case Op::kConstant:
      return node.value == 0 || node.value == 1;
    case Op::kLess:
    case Op::kLessEqual:
    case Op::kEqual:
      return true;
    case Op::kSub:
      return a == kOne && is_boolean(b);
    case Op::kMul:
    case Op::kMax:
    case Op::kMin:
      return is_boolean(a) && is_boolean(b);
    case Op::kWhere:
      return is_boolean(b) && is_boolean(c);
    default:
      return false;
  }
}

// Folds only exact results, so that each constant node is the real number that it stores.
std::optional<NodeIndex> ScalarGraph::fold_constants(Op op,
                                                     const std::array<NodeIndex, 3>& operands) {
  std::array<Enclosure, 3> values;
  for (size_t i = 0; i < values.size(); ++i) {
    const std::optional<double> constant = get_constant(operands[i]);
    if (!constant || std::isinf(*constant)) return std::nullopt;
    values[i] = {*constant};
  }
  const Enclosure result = apply_operation(op, values[0], values[1], values[2]);
  if (!result.is_continuous() || !result.range.is_point()) return std::nullopt;
  return add_constant(result.range.low);
}

std::optional<NodeIndex> ScalarGraph::simplify(Op op, NodeIndex a, NodeIndex b, NodeIndex c) {
  if (op == Op::kWhere || op == kBlendOp) {
    if (a == kZero) return c;
    if (a == kOne || b == c || (op == Op::kWhere && get_constant(a))) return b;
    return std::nullopt;
  }
  switch (op) {
    case Op::kNeg:
      if (nodes_[a].op == Op::kNeg) return nodes_[a].operands[0];
      break;
    case Op::kAdd:
      if (a == kZero) return b;
      if (nodes_[b] == ScalarNode{Op::kSub, {kOne, a}}) return kOne;
      return extract_common_factor(a, b);
    case Op::kSub:
      if (b == kZero) return a;
      if (a == b) return kZero;
      if (a == kZero) return add_operation(Op::kNeg, b);
      break;
    case Op::kMul:
      return simplify_product(a, b);
    case Op::kDiv:
      return simplify_quotient(a, b);
    case Op::kPow:
      if (b == kZero) return kOne;
      if (b == kOne) return a;
      break;
    case Op::kMax:
    case Op::kMin:
      if (a == b) return a;
      break;
    case Op::kEqual:
      if (a == kZero && is_boolean(b)) return add_operation(Op::kSub, kOne, b);
      if (a == kOne && is_boolean(b)) return b;
      return simplify_extremum_test(a, b);
    default:
      break;
  }
  return std::nullopt;
}

// Rewrites p r + q r as (p + q) r, whose enclosure is never wider.
std::optional<NodeIndex> ScalarGraph::extract_common_factor(NodeIndex a, NodeIndex b) {
  const ScalarNode first = nodes_[a];
  const ScalarNode second = nodes_[b];
  if (first.op != Op::kMul || second.op != Op::kMul) return std::nullopt;
  for (size_t i = 0; i < 2; ++i) {
    for (size_t j = 0; j < 2; ++j) {
      if (first.operands[i] != second.operands[j] || get_constant(first.operands[i])) continue;
      const NodeIndex sum = add_operation(Op::kAdd, first.operands[1 - i], second.operands[1 - j]);
      return add_operation(Op::kMul, sum, first.operands[i]);
    }
  }
  return std::nullopt;
}

// Requires a <= b.
std::optional<NodeIndex> ScalarGraph::simplify_product(NodeIndex a, NodeIndex b) {
  constexpr double kMaxMergedExponent = 1024;  // keeps sums of exponents exact
  if (a == kZero) return kZero;
  if (a == kOne || (a == b && is_boolean(a))) return b;
  const auto split_power = [&](NodeIndex index) {
    const ScalarNode& node = nodes_[index];
    const double exponent = node.op == Op::kPow ? get_constant(node.operands[1]).value_or(0) : 0;
    const bool is_natural_power =
        exponent >= 1 && exponent <= kMaxMergedExponent && exponent == std::floor(exponent);
    return is_natural_power ? std::pair(node.operands[0], exponent) : std::pair(index, 1.0);
  };
  const auto [a_base, a_exponent] = split_power(a);
  const auto [b_base, b_exponent] = split_power(b);
  if (a_base != b_base) return std::nullopt;
  return add_operation(Op::kPow, a_base, add_constant(a_exponent + b_exponent));
}

// Cancels a factor, as in the derivative of x log(x), whose enclosure is otherwise unbounded in
// both directions near 0.
std::optional<NodeIndex> ScalarGraph::simplify_quotient(NodeIndex a, NodeIndex b) {
  if (b == kZero) return std::nullopt;
  if (a == kZero || b == kOne) return a;
  if (a == b) return kOne;
  const ScalarNode numerator = nodes_[a];
  if (numerator.op == Op::kNeg && numerator.operands[0] == b) return add_constant(-1);
  if (numerator.op == Op::kMul && numerator.operands[0] == b) return numerator.operands[1];
  if (numerator.op == Op::kMul && numerator.operands[1] == b) return numerator.operands[0];
  return std::nullopt;
}

// Rewrites element == max(..., element, ...), which the derivative of a reduction contains, as
// inequalities. Intervals cannot prove an equality, but they can prove those.
std::optional<NodeIndex> ScalarGraph::simplify_extremum_test(NodeIndex element,
                                                             NodeIndex extremum) {
  constexpr size_t kMaxChainLength = 16;  // the rewritten reduction is quadratic in its length
  const Op op = nodes_[extremum].op;
  if (element == extremum || (op != Op::kMax && op != Op::kMin)) return std::nullopt;
  const auto build_dominance = [&](NodeIndex a, NodeIndex b) {
    return op == Op::kMax ? add_operation(Op::kLessEqual, b, a)
                          : add_operation(Op::kLessEqual, a, b);
  };
  // A reduction is a chain in which the first operand holds the earlier elements.
  NodeList chain;
  for (NodeIndex link = extremum; link != element && nodes_[link].op == op;
       link = nodes_[link].operands[0]) {
    if (chain.size() == kMaxChainLength) return std::nullopt;
    chain.push_back(link);
  }
  std::optional<NodeIndex> test;
  if (nodes_[chain.back()].operands[0] == element) test = kOne;
  for (auto link = chain.rbegin(); link != chain.rend(); ++link) {
    const NodeIndex earlier = nodes_[*link].operands[0];
    const NodeIndex last = nodes_[*link].operands[1];
    if (last == element) {
      test = build_dominance(last, earlier);
    } else if (test) {
      test = add_operation(Op::kMul, *test, build_dominance(earlier, last));
    }
  }
  return test;
}

}  // namespace gradplay
