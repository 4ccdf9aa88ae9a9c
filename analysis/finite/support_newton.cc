#include "analysis/finite/support_newton.h"

#include <algorithm>

#include "analysis/numerics/decompositions.h"

namespace gradplay::finite {
namespace {

// At a double root the error only halves in each iteration.
constexpr int kMaxIterationCount = 60;
// After kFreeIterationCount iterations, each step must be shorter by kMaxStepRatio.
constexpr int kFreeIterationCount = 5;
constexpr double kMaxStepRatio = 0.9;
constexpr double kMaxStep = 2;      // beyond this, the iterate is far outside the simplices
constexpr double kMinStep = 1e-14;  // below this, a step is rounding error
// A smaller probability is rounding error, and the equilibrium has a smaller support.
constexpr double kMinProbability = 1e-11;
// A derivative below this fraction of its terms is a cancelled 0, which must not count for the
// rank.
constexpr double kCancellationTolerance = 1e-13;
constexpr double kIterationOverhead = 2e4;

// The condition that two actions of one block have equal costs.
struct Indifference {
  int64_t action, reference_action;
};

class IndifferenceSystem {
 public:
  IndifferenceSystem(const FiniteGame& game, const Vector& start)
      : game_(game), support_(find_support(start)) {
    for (const ActionBlock& block : game.blocks()) {
      const auto begin = std::ranges::lower_bound(support_, block.offset);
      const auto end = std::ranges::lower_bound(support_, block.offset + block.size);
      segments_.emplace_back(begin - support_.begin(), end - begin);
      for (auto action = begin + 1; action < end; ++action) {
        conditions_.push_back({*action, *begin});
      }
    }
  }

  const Indices& support() const { return support_; }

  // Returns false if the iteration diverges. A stalled iteration is left to the regret test.
  bool solve(Vector& profile, OperationBudget& budget) {
    const auto size = static_cast<double>(support_.size());
    double previous_length = INFINITY;
    for (int iteration = 0; iteration < kMaxIterationCount && !conditions_.empty(); ++iteration) {
      budget.spend(kIterationOverhead + 4 * size * size * size +
                   static_cast<double>(game_.size()) * game_.evaluation_work());
      const Vector step = compute_step(profile);
      const double length = compute_max_norm(step);
      if (!(length < kMaxStep)) return false;
      if (iteration >= kFreeIterationCount && length > kMaxStepRatio * previous_length) break;
      profile(support_) -= step;
      profile = game_.normalize_profile(profile);
      if (length < kMinStep) break;
      previous_length = length;
    }
    return true;
  }

  // Adds the condition of the most profitable unplayed action. Returns false if there is none, or
  // if the conditions already determine the profile.
  bool add_violated_condition(const Vector& profile) {
    if (!is_underdetermined_) return false;
    const Vector costs = game_.compute_costs(profile).cwiseQuotient(game_.cost_scales());
    std::optional<Indifference> worst_condition;
    double max_gain = 0;
    for (size_t b = 0; b < segments_.size(); ++b) {
      const ActionBlock& block = game_.blocks()[b];
      const int64_t reference_action = support_[segments_[b].first];
      for (int64_t i = block.offset; i < block.offset + block.size; ++i) {
        if (costs[reference_action] - costs[i] <= max_gain) continue;
        max_gain = costs[reference_action] - costs[i];
        worst_condition = {i, reference_action};
      }
    }
    if (!worst_condition ||
        std::ranges::count(conditions_, worst_condition->action, &Indifference::action) > 0) {
      return false;
    }
    conditions_.push_back(*worst_condition);
    return true;
  }

 private:
  // The rows sum to 0 in each block, so the minimum-norm step keeps the sums of the probabilities.
  Vector compute_step(const Vector& profile) {
    const Vector costs = game_.compute_costs(profile);
    const Matrix derivatives = game_.compute_jacobian(profile)(Eigen::all, support_);
    Matrix system(conditions_.size(), support_.size());
    Vector residual(conditions_.size());
    for (int64_t k = 0; k < residual.size(); ++k) {
      const auto [action, reference_action] = conditions_[k];
      residual[k] = costs[action] - costs[reference_action];
      Vector row = derivatives.row(action) - derivatives.row(reference_action);
      for (const auto& [begin, count] : segments_) {
        row.segment(begin, count).array() -= row.segment(begin, count).mean();
      }
      const double threshold =
          kCancellationTolerance * (compute_max_norm(derivatives.row(action)) +
                                    compute_max_norm(derivatives.row(reference_action)));
      system.row(k) = (row.array().abs() > threshold).select(row, 0);
    }
    const LeastSquaresSolver solver(system, Vector::Ones(system.cols()));
    is_underdetermined_ = solver.null_space().size() > segments_.size();
    return solver.solve(residual);
  }

  const FiniteGame& game_;
  Indices support_;
  std::vector<std::pair<int64_t, int64_t>> segments_;  // each block's start and length in support_
  std::vector<Indifference> conditions_;
  bool is_underdetermined_ = false;
};

}  // namespace

std::optional<Vector> refine_on_support(const FiniteGame& game, const Vector& start,
                                        OperationBudget& budget) {
  IndifferenceSystem system(game, start);
  Vector profile = game.normalize_profile(start);
  do {
    if (!system.solve(profile, budget)) return std::nullopt;
    if (profile(system.support()).minCoeff() > kMinProbability &&
        *game.test_regret(profile).passed) {
      return profile;
    }
  } while (system.add_violated_condition(profile));
  return std::nullopt;
}

}  // namespace gradplay::finite
