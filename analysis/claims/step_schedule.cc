#include "analysis/claims/step_schedule.h"

#include "analysis/claims/symbolic_field.h"
#include "analysis/numerics/vector_function.h"

namespace gradplay {
namespace {

constexpr double kStepBoundMargin = 1.001;  // lets subdivision finish near the largest step

Vector sample_max_steps(const GameInstance& instance) {
  const VectorFunction evaluate({make_round_index()}, {instance.game.step_sizes});
  const auto evaluate_at = [&](int64_t round) {
    return evaluate(Vector::Constant(1, static_cast<double>(round)));
  };
  Vector max_steps = evaluate_at(instance.round_count);
  for (int64_t round = 1; round < instance.round_count; round += 1 + round / 100) {
    max_steps = max_steps.cwiseMax(evaluate_at(round));
  }
  return max_steps;
}

void add_symbolic_results(const GameInstance& instance, StepScheduleProperties& schedule) {
  NormalForm form(make_variable("#no_actions", {0}), {instance.game.step_sizes});
  Algebra& algebra = form.algebra();
  const std::vector<Polynomial> steps = form.convert(0);
  PolynomialBounds all_rounds(algebra, {{1, INFINITY}});
  GrowthAnalyzer growth(algebra, all_rounds);
  Vector upper_bounds = schedule.max_steps;
  bool is_bounded = true;
  for (const size_t k : schedule.learner_blocks) {
    schedule.rates[k] = growth.compute_rate(steps[k]);
    if (get_constant_value(steps[k])) continue;
    upper_bounds[k] *= kStepBoundMargin;
    const auto holds = [&](PolynomialBounds& bounds) {
      return bounds.enclose(steps[k]).high <= upper_bounds[k];
    };
    const IntervalBox rounds = {{1, static_cast<double>(instance.round_count)}};
    is_bounded =
        is_bounded && find_unproved_boxes(algebra, {rounds, holds, {&steps[k], 1}}).empty();
  }
  if (is_bounded) schedule.upper_bounds = upper_bounds;
}

// Returns a claim whose value is p in step ~ n^-p.
Claim make_exponent_claim(const std::optional<GrowthRate>& rate, std::optional<bool> holds,
                          double threshold) {
  return rate && holds
             ? make_derived_claim(holds, ClaimReason::kStepExponent, -rate->exponents[0], threshold)
             : Claim{ClaimReason::kUnknownGrowth};
}

}  // namespace

StepScheduleProperties analyze_step_schedule(const GameInstance& instance) {
  StepScheduleProperties schedule{.max_steps = sample_max_steps(instance)};
  schedule.rates.resize(instance.game.blocks.size());
  for (size_t k = 0; k < schedule.rates.size(); ++k) {
    if (!instance.has_step[k]) schedule.max_steps[k] = 0;
    if (schedule.max_steps[k] != 0) schedule.learner_blocks.push_back(k);
  }
  try_proof([&] {
    add_symbolic_results(instance, schedule);
    return true;
  });
  return schedule;
}

Claim combine_claims(const std::vector<Claim>& claims) {
  return *std::ranges::min_element(claims, {}, [](const Claim& claim) {
    const double margin = std::abs(claim.test_result.value - claim.test_result.threshold);
    return std::pair(claim.is_false() ? 0 : (claim.is_true() ? 2 : 1),
                     std::isnan(margin) ? INFINITY : margin);
  });
}

Claim test_series(const std::optional<GrowthRate>& rate, bool expects_divergence) {
  const std::optional<bool> is_summable = rate ? rate->is_summable() : std::nullopt;
  if (!rate || !is_summable) return {ClaimReason::kUnknownGrowth};
  return make_derived_claim(*is_summable != expects_divergence, ClaimReason::kTermExponent,
                            -rate->exponents[0], 1);
}

std::vector<ConvergenceCondition> check_step_conditions(const StepScheduleProperties& schedule) {
  std::vector<Claim> divergence_claims, square_claims, power_claims;
  for (const size_t k : schedule.learner_blocks) {
    const std::optional<GrowthRate>& rate = schedule.rates[k];
    divergence_claims.push_back(
        make_exponent_claim(rate, test_series(rate, true).test_result.passed, 1));
    square_claims.push_back(make_exponent_claim(
        rate, test_series(rate ? raise(*rate, 2) : rate).test_result.passed, 0.5));
    std::optional<bool> is_power;
    if (rate && rate->compare({-1, 0, 0}) < 0) {
      is_power = false;
    } else if (rate && rate->is_exact()) {
      is_power = rate->compare() < 0 && rate->compare({rate->exponents[0], 0, 0}) == 0;
    }
    power_claims.push_back(make_exponent_claim(rate, is_power, 1));
  }
  return {{ConditionKind::kStepsSumToInfinity, combine_claims(divergence_claims)},
          {ConditionKind::kSquaredStepsSummable, combine_claims(square_claims)},
          {ConditionKind::kStepsDecayAsPower, combine_claims(power_claims)}};
}

}  // namespace gradplay
