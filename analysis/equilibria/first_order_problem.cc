#include "analysis/equilibria/first_order_problem.h"

#include "analysis/interval/scalarize.h"
#include "analysis/interval/smooth_composites.h"
#include "formula/passes/expression_properties.h"

namespace gradplay {
namespace {

using BlockGeometry = ConstraintGeometry::BlockGeometry;
using Kind = ActionSpace::Kind;

constexpr NodeIndex kZero = ScalarGraph::kZero;
constexpr NodeIndex kOne = ScalarGraph::kOne;

// Chart k has block.begin + k as its largest coordinate, the pivot. The last chart of a budget has
// the unused amount as its pivot, and that of a ball is the interior.
size_t count_charts(const BlockGeometry& block) {
  if (!block.has_sum_constraint() && !block.has_norm_constraint()) return 1;
  return block.end - block.begin + (block.has_equality_constraint() ? 0 : 1);
}

// Returns whether all branches in the costs are those within smooth functions, such as sigmoid.
bool has_only_smooth_branches(const SymbolicGame& game) {
  return game.costs && has_nonsmooth_ops(game.costs) &&
         !has_nonsmooth_ops(rewrite_smooth_composites({game.costs})[0]);
}

class ProblemBuilder {
 public:
  ProblemBuilder(const ConstraintGeometry& geometry, size_t problem_index)
      : geometry_(geometry), point_(geometry.size()), unknown_indices_(geometry.size()) {
    for (const BlockGeometry& block : geometry.blocks()) {
      pivots_.push_back(block.begin + problem_index % count_charts(block));
      problem_index /= count_charts(block);
      add_coordinates(block, pivots_.back());
    }
  }

  std::optional<FirstOrderProblem> build(const SymbolicGame& game) {
    const std::optional<NodeList> outputs =
        scalarize(problem_.graph, {game.field, game.domain ? game.domain : Expr(1.0)},
                  {{game.point, point_}, {make_round_index(), {kOne}}});
    if (!outputs) return std::nullopt;
    problem_.inequalities.push_back(problem_.graph.add_operation(Op::kWhere, outputs->back(), kOne,
                                                                 problem_.graph.add_constant(-1)));
    for (size_t b = 0; b < pivots_.size(); ++b) {
      // Each block has its own weights, since each player has its own generalised gradient.
      const BlockGeometry& block = geometry_.blocks()[b];
      const NodeList gradient = relax_comparisons(
          problem_, NodeList(outputs->data() + block.begin, outputs->data() + block.end));
      if (problem_.graph.size() > kMaxScalarNodes) return std::nullopt;
      add_conditions(block, pivots_[b], gradient);
    }
    NodeList variables;
    // Where two branches agree at a tie, a fractional weight adds nothing but a singular Jacobian.
    const bool are_ties_redundant = has_only_smooth_branches(game);
    for (ComplementarityProblem::Unknown& unknown : problem_.unknowns) {
      variables.push_back(unknown.variable);
      unknown.is_at_bound = unknown.is_weight && are_ties_redundant;
    }
    IntervalFunction joint_action(problem_.graph, variables, point_);
    std::optional<ComplementaritySystem> system =
        ComplementaritySystem::compile(std::move(problem_));
    if (!system) return std::nullopt;
    return FirstOrderProblem{std::move(*system), std::move(joint_action)};
  }

 private:
  NodeIndex subtract(NodeIndex a, NodeIndex b) {
    return problem_.graph.add_operation(Op::kSub, a, b);
  }
  NodeIndex multiply(NodeIndex a, NodeIndex b) {
    return problem_.graph.add_operation(Op::kMul, a, b);
  }
  NodeIndex& get_function(size_t coordinate) {
    return problem_.unknowns[unknown_indices_[coordinate]].function;
  }

  NodeIndex add_unknown(Interval range, Interval bounds) {
    problem_.unknowns.push_back({problem_.graph.add_variable(), kZero, range, bounds});
    return problem_.unknowns.back().variable;
  }

  void add_coordinates(const BlockGeometry& block, size_t pivot) {
    const bool is_eliminated = block.has_sum_constraint() && pivot < block.end;
    NodeIndex remainder = problem_.graph.add_constant(block.size);
    for (size_t i = block.begin; i < block.end; ++i) {
      if (is_eliminated && i == pivot) continue;
      const Interval bounds(geometry_.low()[i], geometry_.high()[i]);
      const double margin = kBoxTolerance * geometry_.widths()[i];
      const Interval range(geometry_.box().low[i] - margin, geometry_.box().high[i] + margin);
      unknown_indices_[i] = problem_.unknowns.size();
      point_[i] = add_unknown(intersect(range, bounds), bounds);
      remainder = subtract(remainder, point_[i]);
    }
    if (!block.has_sum_constraint()) return;
    if (is_eliminated && block.kind == Kind::kBudget) {
      // The unused amount takes the pivot's position among the unknowns.
      unknown_indices_[pivot] = problem_.unknowns.size();
      const NodeIndex unused_amount = add_unknown({0, block.size}, {0, INFINITY});
      remainder = subtract(remainder, unused_amount);
      problem_.inequalities.push_back(subtract(remainder, unused_amount));
    }
    for (size_t i = block.begin; i < block.end; ++i) {
      if (i != pivot) problem_.inequalities.push_back(subtract(remainder, point_[i]));
    }
    if (is_eliminated) point_[pivot] = remainder;
  }

  // `gradient` has the block's elements only.
  void add_conditions(const BlockGeometry& block, size_t pivot, const NodeList& gradient) {
    if (block.has_norm_constraint()) return add_norm_conditions(block, pivot, gradient);
    const bool is_eliminated = block.has_sum_constraint() && pivot < block.end;
    const NodeIndex multiplier = is_eliminated ? gradient[pivot - block.begin] : kZero;
    for (size_t i = block.begin; i < block.end; ++i) {
      if (!is_eliminated || i != pivot) {
        get_function(i) = subtract(gradient[i - block.begin], multiplier);
      } else if (block.kind == Kind::kBudget) {
        get_function(i) = subtract(kZero, multiplier);
      }
    }
  }

  // On the boundary the gradient is parallel to the action, and for a ball it points inwards.
  void add_norm_conditions(const BlockGeometry& block, size_t pivot, const NodeList& gradient) {
    const NodeIndex radius = problem_.graph.add_constant(block.size);
    NodeIndex slack = multiply(radius, radius);
    NodeIndex radial_descent = kZero;
    for (size_t i = block.begin; i < block.end; ++i) {
      const NodeIndex square = multiply(point_[i], point_[i]);
      const NodeIndex slope = gradient[i - block.begin];
      slack = subtract(slack, square);
      radial_descent = subtract(radial_descent, multiply(point_[i], slope));
      get_function(i) = slope;
      if (pivot == block.end) continue;
      get_function(i) = subtract(multiply(point_[pivot], slope),
                                 multiply(point_[i], gradient[pivot - block.begin]));
      problem_.inequalities.push_back(subtract(multiply(point_[pivot], point_[pivot]), square));
    }
    if (pivot < block.end) get_function(pivot) = slack;
    if (block.kind == Kind::kBall) {
      problem_.inequalities.push_back(pivot < block.end ? radial_descent : slack);
    }
  }

  const ConstraintGeometry& geometry_;
  ComplementarityProblem problem_;
  NodeList point_;
  std::vector<size_t> unknown_indices_;  // for each coordinate
  std::vector<size_t> pivots_;           // for each block
};

}  // namespace

double count_first_order_problems(const ConstraintGeometry& geometry) {
  double problem_count = 1;
  for (const BlockGeometry& block : geometry.blocks()) {
    problem_count *= static_cast<double>(count_charts(block));
  }
  return problem_count;
}

std::optional<FirstOrderProblem> build_first_order_problem(const SymbolicGame& game,
                                                           const ConstraintGeometry& geometry,
                                                           size_t problem_index) {
  return ProblemBuilder(geometry, problem_index).build(game);
}

}  // namespace gradplay
