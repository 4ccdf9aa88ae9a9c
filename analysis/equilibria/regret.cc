#include "analysis/equilibria/regret.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "analysis/equilibria/fixed_action_search.h"
#include "formula/ir/ops.h"
#include "formula/passes/rewrite.h"

namespace gradplay {
namespace {

// Limits the total number of joint-action elements that one pass over all blocks evaluates.
constexpr size_t kMaxEvaluatedElements = 10'000'000;

// Returns the bounds of the spaces, limited to the magnitude `max_magnitude`.
SearchBox make_space_bounds(const ConstraintGeometry& geometry, double max_magnitude) {
  return {geometry.low().cwiseMax(-max_magnitude), geometry.high().cwiseMin(max_magnitude)};
}

// Returns the best fixed action in the whole space, or nullopt if the cost is unbounded below: it
// still decreases between two bounds that are far outside the search box.
std::optional<FixedAction> search_whole_space(const FixedActionSearch& search,
                                              const ConstraintGeometry& geometry,
                                              size_t block_index, double mean_cost,
                                              const std::optional<Vector>& extra_start) {
  constexpr double kNearFactor = 1e9, kFarFactor = 1e12;
  constexpr double kRelativeTolerance = 1e-6;
  const ConstraintGeometry::BlockGeometry& block = geometry.blocks()[block_index];
  if (block.kind != ActionSpace::Kind::kReal && block.kind != ActionSpace::Kind::kBox) {
    return search.find_best_action(geometry.box(), extra_start);
  }
  const double scale =
      std::max({1.0, compute_max_norm(geometry.box().low), compute_max_norm(geometry.box().high)});
  FixedAction near_action =
      search.find_best_action(make_space_bounds(geometry, kNearFactor * scale), extra_start);
  if (near_action.cost == -INFINITY) return std::nullopt;
  if (!near_action.is_feasible || !std::isfinite(mean_cost - near_action.cost) ||
      compute_max_norm(block.get_segment(near_action.point)) < kNearFactor * scale / 2) {
    return near_action;
  }
  const FixedAction far_action =
      search.find_best_action(make_space_bounds(geometry, kFarFactor * scale));
  const double tolerance = kRelativeTolerance * std::abs(mean_cost - near_action.cost);
  return std::abs(far_action.cost - near_action.cost) <= tolerance ? std::optional(far_action)
                                                                   : std::nullopt;
}

// Returns whether the cost of `action` can be taken as the infimum inside the domain. The descent
// cannot move along the domain's boundary, which is a single point only in one dimension.
bool is_search_conclusive(const FixedAction& action, const ActionBlock& block, double mean_cost) {
  constexpr double kRelativeTolerance = 1e-3, kAbsoluteTolerance = 1e-6;
  if (!action.is_on_domain_boundary) return action.is_feasible;
  return block.size == 1 && action.boundary_cost_change <=
                                kRelativeTolerance * (std::abs(mean_cost) + std::abs(action.cost)) +
                                    kAbsoluteTolerance;
}

// The action that is played in round n was checked against the domain of round n - 1.
Expr build_played_domain_check(const SymbolicGame& game) {
  return game.domain ? substitute(game.domain, {{make_round_index(), make_round_index() - 1}})
                     : Expr(1.0);
}

}  // namespace

Vector compute_finite_regrets(const std::vector<ActionBlock>& blocks, const Vector& field,
                              const Vector& weighted_field) {
  Vector regrets = Vector::Constant(blocks.size(), NAN);
  for (size_t b = 0; b < blocks.size(); ++b) {
    const ActionBlock& block = blocks[b];
    if (!block.is_finite) continue;
    regrets[b] = weighted_field.segment(block.offset, block.size).sum() -
                 field.segment(block.offset, block.size).minCoeff();
  }
  return regrets;
}

RegretEvaluator::RegretEvaluator(const SymbolicGame& game)
    : blocks_(game.blocks),
      has_costs_(game.costs),
      round_function_({game.point, make_round_index()},
                      {game.field, has_costs_ ? game.costs : zeros({std::ssize(blocks_)}),
                       build_played_domain_check(game)}),
      global_search_(game) {}

Regrets RegretEvaluator::compute_regrets(const ActionDistribution& distribution,
                                         const SearchBox& box) const {
  return search_regrets(distribution, box, SearchRegion::kSpace);
}

Vector RegretEvaluator::compute_nash_gaps(const Vector& actions, int64_t round,
                                          const SearchBox& box) const {
  const ActionDistribution distribution{to_matrix(1, actions.size(), as_span(actions)),
                                        Vector::Constant(1, static_cast<double>(round)),
                                        Vector::Ones(1)};
  Vector gaps = search_regrets(distribution, box, SearchRegion::kBox).values;
  for (double& gap : gaps) gap = std::max(gap, 0.0);
  return gaps;
}

Regrets RegretEvaluator::search_regrets(const ActionDistribution& distribution,
                                        const SearchBox& box, SearchRegion region) const {
  const int64_t size = distribution.actions.cols();
  const Matrix outputs =
      evaluate_rounds(round_function_, distribution.actions, distribution.rounds);
  Vector means = Vector::Zero(outputs.cols());
  Vector weighted_field = Vector::Zero(size);
  for (int64_t k = 0; k < outputs.rows(); ++k) {
    for (int64_t i = 0; i < outputs.cols(); ++i) {
      const double weighted_value = distribution.weights[k] * outputs(k, i);
      means[i] += weighted_value;
      if (i < size) weighted_field[i] += weighted_value * distribution.actions(k, i);
    }
  }

  Regrets regrets{.values = compute_finite_regrets(blocks_, means, weighted_field)};
  if (!has_costs_ || distribution.actions.size() * blocks_.size() > kMaxEvaluatedElements) {
    return regrets;
  }
  const ConstraintGeometry geometry(blocks_, box);
  for (size_t b = 0; b < blocks_.size(); ++b) {
    const double mean_cost = means[size + b];
    if (blocks_[b].is_finite || std::isnan(mean_cost)) continue;
    const FixedActionSearch search(round_function_, geometry, distribution, b);
    const std::optional<Vector> global_reply = global_search_.find_reply(
        geometry, distribution.actions.row(distribution.actions.rows() - 1), b);
    std::optional<FixedAction> best_action;
    if (region == SearchRegion::kSpace) {
      best_action = search_whole_space(search, geometry, b, mean_cost, global_reply);
      regrets.is_restricted |= !best_action;
    }
    if (!best_action) best_action = search.find_best_action(box, global_reply);
    if (is_search_conclusive(*best_action, blocks_[b], mean_cost)) {
      regrets.values[b] = mean_cost - best_action->cost;
    } else {
      regrets.is_undecided = true;
    }
  }
  return regrets;
}

}  // namespace gradplay
