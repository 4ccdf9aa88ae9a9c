#include "analysis/equilibria/nash_functions.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "formula/ir/ops.h"
#include "formula/passes/derivative.h"
#include "formula/passes/expression_properties.h"
#include "formula/passes/relax_comparisons.h"
#include "formula/passes/rewrite.h"

namespace gradplay {
namespace {

// The operations that one point may take, which is about 0.3 s, and the overhead of one call.
constexpr double kOperationBudget = 4e8;
constexpr double kCallOverhead = 2000;
constexpr double kInputOverhead = 10;  // for copying one element
// Each call copies all switches, so a game with more of them is tested without weights.
constexpr int64_t kMaxSwitchCount = 100'000;
// The weight of a switch that follows the action. Newton's method never reaches it.
constexpr double kNoWeight = 1e100;
// A term this close to its limit loses its derivative to the rounding error of a sum.
constexpr double kSaturationLevel = 1e-11;
// build_rounding_error() is a first-order bound for correctly rounded operations.
constexpr double kRoundingSafetyFactor = 4;

std::vector<Expr> find_dependent_nodes(const std::vector<Expr>& roots, Expr point) {
  std::unordered_set<Expr> visited_nodes = {point};
  std::vector<Expr> nodes;
  for (const Expr node : sort_topologically(roots)) {
    if (std::ranges::any_of(node->operands, [&](Expr e) { return visited_nodes.contains(e); })) {
      visited_nodes.insert(node);
      nodes.push_back(node);
    }
  }
  return nodes;
}

bool is_nonsmooth_node(Expr node) {
  constexpr Op kOps[] = {Op::kAbs,       Op::kSqrt,  Op::kPow,   Op::kFloor,
                         Op::kMax,       Op::kMin,   Op::kLess,  Op::kEqual,
                         Op::kLessEqual, Op::kMaxOf, Op::kMinOf, Op::kArgsort};
  return std::ranges::count(kOps, node->op) > 0;
}

Expr build_saturation_check(const std::vector<Expr>& nodes) {
  Expr count = 0.0;
  for (const Expr node : nodes) {
    if (node->op == Op::kExp) {
      count = count + sum(less(minimum(node, 1 / node), kSaturationLevel));
    } else if (node->op == Op::kExpm1) {
      count = count + sum(less(1 + node, kSaturationLevel));
    } else if (node->op == Op::kTanh || node->op == Op::kErf) {
      count = count + sum(less(1 - abs(node), kSaturationLevel));
    }
  }
  return count;
}

// The degree counts every variable, so the replica's indices are replaced by the round index.
bool is_affine_field(Expr field) {
  const Expr replica_field = substitute(field, {{make_cell_index(), make_round_index()},
                                                {make_repetition_index(), make_round_index()}});
  return compute_polynomial_degree(replica_field).value_or(2) <= 1;
}

std::vector<Expr> append_replica_indices(std::vector<Expr> inputs) {
  inputs.insert(inputs.end(), {make_cell_index(), make_repetition_index()});
  return inputs;
}

}  // namespace

GameFunctions::CountedFunction::CountedFunction(std::vector<Expr> inputs,
                                                const std::vector<Expr>& outputs)
    : function(append_replica_indices(std::move(inputs)), outputs),
      operation_count(count_operations(outputs) + kCallOverhead +
                      kInputOverhead * static_cast<double>(function.input_size())) {}

GameFunctions::GameFunctions(const SymbolicGame& game, const UnilateralField& unilateral_field)
    : has_costs_(game.costs), is_quadratic_(is_affine_field(game.field)) {
  const std::vector<Expr> nodes =
      find_dependent_nodes({game.field, has_costs_ ? game.costs : game.field}, game.point);
  is_smooth_ = std::ranges::none_of(nodes, is_nonsmooth_node);

  std::vector<Expr> inequalities;
  for (const Expr node : nodes) {
    if (!is_inequality(node) || switch_count_ + node.size() > kMaxSwitchCount) continue;
    inequalities.push_back(node);
    switch_count_ += node.size();
  }
  const int64_t size = game.point.size();
  const Expr state = make_variable("#state", {size + switch_count_});
  std::vector<Expr> parts = {game.field};
  Bindings weights;
  int64_t offset = size;
  for (const Expr inequality : inequalities) {
    const Expr weight = reshape(slice(state, 0, offset, inequality.size()), inequality.shape());
    weights[inequality] = where(less(weight, kNoWeight), weight, inequality);
    parts.push_back(flatten(build_slack(inequality)));
    offset += inequality.size();
  }
  parts[0] = relax_comparisons(game.field, [&](Expr inequality) {
    return weights.contains(inequality) ? weights.at(inequality) : Expr();
  });

  Rewriter bind_point(remake_node, {{game.point, slice(state, 0, 0, size)}});
  const Expr values = bind_point(concat(parts));
  gradient_.emplace(
      std::vector{state},
      std::vector{values, bind_point(kRoundingSafetyFactor * build_rounding_error(game.field)),
                  bind_point(build_saturation_check(nodes))});
  const Expr state_direction = make_variable("#direction", state.shape());
  jacobian_product_.emplace(std::vector{state, state_direction},
                            std::vector{remove_marks(compute_jvp(values, state, state_direction))});

  std::vector<Expr> cost_outputs = {game.domain ? game.domain : Expr(1.0)};
  if (has_costs_) {
    cost_outputs.insert(cost_outputs.end(),
                        {game.costs, kRoundingSafetyFactor * build_rounding_error(game.costs)});
  }
  costs_.emplace(std::vector{game.point}, cost_outputs);

  if (!unilateral_field.field) return;
  const Expr direction = make_variable("#direction", {size});
  const Expr product =
      substitute(compute_jvp(unilateral_field.field, unilateral_field.deviation, direction),
                 {{unilateral_field.deviation, game.point}});
  // A cost that is not a function of sums over the group takes quadratic time and memory here.
  if (count_operations({product}) < kOperationBudget / 16) {
    unilateral_product_.emplace(std::vector{game.point, direction}, std::vector{product});
  }
}

GameEvaluator::GameEvaluator(const GameFunctions& functions, const ConstraintGeometry& geometry,
                             int64_t cell_index, int64_t repetition_index)
    : functions_(functions),
      geometry_(geometry),
      cell_index_(static_cast<double>(cell_index)),
      repetition_index_(static_cast<double>(repetition_index)),
      remaining_operations_(kOperationBudget) {}

Vector GameEvaluator::pack_state(const WeightedPoint& location) const {
  const int64_t size = location.point.size();
  Vector state = Vector::Constant(size + functions_.switch_count_, kNoWeight);
  state.head(size) = location.point;
  for (size_t k = 0; k < location.kinks.size(); ++k) {
    state[size + location.kinks[k]] = location.weights[k];
  }
  return state;
}

Vector GameEvaluator::evaluate(const GameFunctions::CountedFunction& function,
                               const Vector& arguments) {
  consume_budget(function.operation_count);
  return function.function(append_values(arguments, {cell_index_, repetition_index_}));
}

GradientSample GameEvaluator::evaluate_gradient(const WeightedPoint& location) {
  const int64_t size = location.point.size();
  const Vector outputs = evaluate(*functions_.gradient_, pack_state(location));
  GradientSample sample{outputs.head(size), outputs.segment(size + functions_.switch_count_, size),
                        outputs.segment(size, functions_.switch_count_),
                        outputs[outputs.size() - 1] > 0};
  for (double& error : sample.rounding_error) error = std::isfinite(error) ? error : 0;
  return sample;
}

CostSample GameEvaluator::evaluate_costs(const Vector& point) {
  const Vector outputs = evaluate(*functions_.costs_, point);
  const int64_t block_count = outputs.size() / 2;
  CostSample sample{outputs.segment(1, block_count), outputs.tail(block_count), outputs[0] != 0};
  for (double& error : sample.rounding_error) error = std::isfinite(error) ? error : 0;
  return sample;
}

Matrix GameEvaluator::differentiate(const WeightedPoint& location, const Matrix& directions) {
  const int64_t size = location.point.size();
  const Vector state = pack_state(location);
  const int64_t argument_count = 2 * state.size() + 2;
  Vector arguments = Vector::Zero(directions.rows() * argument_count);
  for (int64_t row = 0; row < directions.rows(); ++row) {
    double* argument = std::ranges::copy(state, &arguments[row * argument_count]).out;
    std::copy_n(&directions(row, 0), size, argument);
    for (size_t k = 0; k < location.kinks.size(); ++k) {
      argument[size + location.kinks[k]] = directions(row, size + k);
    }
    argument[state.size()] = cell_index_;
    argument[state.size() + 1] = repetition_index_;
    consume_budget(functions_.jacobian_product_->operation_count);
  }
  return to_matrix(directions.rows(), state.size(),
                   as_span(functions_.jacobian_product_->function(arguments)));
}

Vector GameEvaluator::multiply_own_hessians(const Vector& point, const Vector& direction) {
  return evaluate(*functions_.unilateral_product_, concatenate(point, direction));
}

}  // namespace gradplay
