#include "analysis/interval/complementarity_system.h"

#include "analysis/interval/scalar_derivative.h"
#include "analysis/interval/scalarize.h"

namespace gradplay {
namespace {

// Limits nodes times unknowns, which keeps differentiation below about 0.1 s.
constexpr size_t kMaxDifferentiationWork = 10'000'000;

// Returns whether the operation is NaN for a whole range of numbers.
bool has_restricted_domain(const ScalarGraph& graph, const ScalarNode& node) {
  if (node.op == Op::kPow) return !graph.is_integer_constant(node.operands[1]);
  return node.op == Op::kSqrt || node.op == Op::kLog || node.op == Op::kLog1p ||
         node.op == Op::kAsin || node.op == Op::kAcos;
}

// Returns `value` where `tested` is a number, and `fallback` where it is NaN.
NodeIndex guard_against_nan(ScalarGraph& graph, NodeIndex tested, NodeIndex value,
                            NodeIndex fallback) {
  return graph.add_operation(Op::kWhere, graph.add_operation(Op::kEqual, tested, tested), value,
                             fallback);
}

// Adds an unknown that is 1 where `difference` is negative, and 0 where it is positive or NaN.
NodeIndex add_weight(ComplementarityProblem& problem, NodeIndex difference) {
  ScalarGraph& graph = problem.graph;
  const NodeIndex function = guard_against_nan(graph, difference, difference, ScalarGraph::kOne);
  problem.unknowns.push_back({graph.add_variable(), function, {0, 1}, {0, 1}, true});
  return problem.unknowns.back().variable;
}

}  // namespace

NodeList relax_comparisons(ComplementarityProblem& problem, NodeList roots) {
  ScalarGraph& graph = problem.graph;
  NodeList replacements(graph.size());
  std::vector<bool> may_be_nan(graph.size());
  std::unordered_map<NodeIndex, NodeIndex> weights;  // by difference; a < b and b < a share one
  for (const NodeIndex index : graph.collect_dependencies(roots)) {
    const ScalarNode node = graph[index];
    const NodeIndex a = replacements[node.operands[0]];
    const NodeIndex b = replacements[node.operands[1]];
    may_be_nan[index] = has_restricted_domain(graph, node) ||
                        std::ranges::any_of(node.operands, [&](NodeIndex operand) -> bool {
                          return may_be_nan[operand];
                        });
    if (is_leaf(node.op) || node.op == Op::kUniform) {
      replacements[index] = index;
    } else if ((node.op == Op::kLess || node.op == Op::kLessEqual) && a != b) {
      const NodeIndex difference = graph.add_operation(Op::kSub, std::min(a, b), std::max(a, b));
      const auto [it, is_new] = weights.try_emplace(difference);
      if (is_new) it->second = add_weight(problem, difference);
      NodeIndex complement = graph.add_operation(Op::kSub, ScalarGraph::kOne, it->second);
      if (may_be_nan[index]) {  // both a < b and b < a are false for NaN
        complement = guard_against_nan(graph, difference, complement, ScalarGraph::kZero);
      }
      replacements[index] = a < b ? it->second : complement;
    } else {
      const bool is_blend = node.op == Op::kWhere && graph.is_boolean(node.operands[0]) &&
                            a != node.operands[0] && graph[a].op != Op::kEqual;
      replacements[index] =
          graph.add_operation(is_blend ? kBlendOp : node.op, a, b, replacements[node.operands[2]]);
    }
  }
  for (NodeIndex& root : roots) root = replacements[root];
  return roots;
}

std::optional<ComplementaritySystem> ComplementaritySystem::compile(
    ComplementarityProblem problem) {
  NodeList variables;
  NodeList rows;
  for (const ComplementarityProblem::Unknown& unknown : problem.unknowns) {
    variables.push_back(unknown.variable);
    rows.push_back(unknown.function);
  }
  rows.insert(rows.end(), problem.inequalities.begin(), problem.inequalities.end());
  const NodeList dependencies = problem.graph.collect_dependencies(rows);
  if (dependencies.size() * variables.size() > kMaxDifferentiationWork) return std::nullopt;

  std::vector<NodeList> row_derivatives(rows.size());
  std::vector<std::vector<size_t>> columns(rows.size());
  for (size_t j = 0; j < variables.size(); ++j) {
    const NodeList derivatives = differentiate_nodes(problem.graph, dependencies, variables[j]);
    if (problem.graph.size() > kMaxScalarNodes) return std::nullopt;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (derivatives[rows[i]] == ScalarGraph::kZero) continue;
      row_derivatives[i].push_back(derivatives[rows[i]]);
      columns[i].push_back(j);
    }
  }
  NodeList derivatives;
  for (const NodeList& row : row_derivatives) {
    derivatives.insert(derivatives.end(), row.begin(), row.end());
  }
  return ComplementaritySystem(problem, variables, rows, derivatives, std::move(columns));
}

std::optional<ComplementaritySystem> ComplementaritySystem::compile(Expr input, Expr equations,
                                                                    const IntervalBox& box) {
  ComplementarityProblem problem;
  NodeList variables(box.size());
  for (NodeIndex& variable : variables) variable = problem.graph.add_variable();
  const std::optional<NodeList> functions =
      scalarize(problem.graph, {equations}, {{input, variables}});
  if (!functions) return std::nullopt;
  for (size_t i = 0; i < box.size(); ++i) {
    problem.unknowns.push_back({variables[i], (*functions)[i], box[i]});
  }
  return compile(std::move(problem));
}

ComplementaritySystem::ComplementaritySystem(const ComplementarityProblem& problem,
                                             const NodeList& variables, const NodeList& rows,
                                             const NodeList& derivatives,
                                             std::vector<std::vector<size_t>> columns)
    : unknowns_(problem.unknowns),
      values_(problem.graph, variables, rows),
      derivatives_(problem.graph, variables, derivatives),
      columns_(std::move(columns)) {}

std::vector<ComplementaritySystem::JacobianRow> ComplementaritySystem::evaluate_jacobian(
    const IntervalBox& box) const {
  const std::vector<Enclosure> derivatives = derivatives_.evaluate(box);
  auto derivative = derivatives.begin();
  std::vector<JacobianRow> rows(columns_.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i].reserve(columns_[i].size());
    for (const size_t column : columns_[i]) {
      rows[i].push_back({column, derivative->is_empty() ? make_real_line() : derivative->range});
      ++derivative;
    }
  }
  return rows;
}

}  // namespace gradplay
