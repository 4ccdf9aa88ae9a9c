#include "analysis/claims/noise_conditions.h"

namespace gradplay {
namespace {

using OptionalRate = std::optional<GrowthRate>;

constexpr double kInfiniteVarianceOrder = 0.5;  // the pole order at which E X^2 diverges
constexpr int64_t kBiasSampleCount = 2048;
constexpr double kStandardErrors = 6;  // a false alarm has a probability of about 1e-9

OptionalRate multiply_rates(const OptionalRate& a, const OptionalRate& b, double exponent = 1) {
  const OptionalRate product = a && b ? multiply(*a, *b) : std::nullopt;
  return product ? raise(*product, exponent) : std::nullopt;
}

bool has_finite_variance(const CoordinateNoise& noise) {
  return noise.tail.pole_order < kInfiniteVarianceOrder;
}

Claim test_variance(const CoordinateNoise& noise) {
  if (noise.attained_pole_order >= kInfiniteVarianceOrder) {
    return make_derived_claim(false, ClaimReason::kInfiniteMoment, 1 / noise.attained_pole_order,
                              2);
  }
  if (!noise.rate) return {ClaimReason::kUnknownGrowth};
  const bool is_bounded = noise.rate->compare() <= 0;
  if (!(is_bounded ? has_finite_variance(noise) : noise.rate->is_exact())) {
    return {ClaimReason::kNoProof};
  }
  return make_derived_claim(is_bounded, ClaimReason::kVarianceExponent,
                            -2 * noise.rate->exponents[0], 0);
}

Claim test_squared_noise(const CoordinateNoise& noise, const OptionalRate& step) {
  if (noise.attained_pole_order >= kInfiniteVarianceOrder) return test_variance(noise);
  const Claim claim = test_series(multiply_rates(step, noise.rate, 2));
  return claim.is_true() && !has_finite_variance(noise) ? Claim{ClaimReason::kNoProof} : claim;
}

// With step ~ n^-p, the sum of step^(1 + q/2) is finite for q > 2/p - 2.
Claim test_moment_condition(const CoordinateNoise& noise, const OptionalRate& step) {
  Claim variance = test_variance(noise);
  if (variance.is_false()) return variance;
  if (!step) return {ClaimReason::kUnknownGrowth};
  const double power = -step->exponents[0];
  const double min_order = power > 0 ? std::max(2.0, 2 / power - 2) : INFINITY;
  std::optional<bool> holds;
  if (variance.is_true() && power > 0 && step->coefficient.is_bounded() &&
      min_order * noise.tail.pole_order < 1) {
    holds = true;
  } else if (step->is_exact() && (power <= 0 || min_order * noise.attained_pole_order >= 1)) {
    holds = false;
  }
  return make_derived_claim(
      holds, ClaimReason::kMomentOrder, min_order,
      1 / (holds == false ? noise.attained_pole_order : noise.tail.pole_order));
}

Claim test_sub_gaussian_condition(const CoordinateNoise& noise, const OptionalRate& step) {
  Claim variance = test_variance(noise);
  if (variance.is_false()) return variance;
  if (noise.attained_pole_order > 0) {
    return make_derived_claim(false, ClaimReason::kInfiniteMoment, 1 / noise.attained_pole_order,
                              INFINITY);
  }
  if (!step) return {ClaimReason::kUnknownGrowth};
  if (step->compare({0, -1, 0}) >= 0) {
    return step->is_exact() ? make_derived_claim(false, ClaimReason::kStepsDecayTooSlowly)
                            : Claim{ClaimReason::kUnknownGrowth};
  }
  const bool is_proved =
      variance.is_true() && noise.tail.gaussian_degree <= 1 && step->coefficient.is_bounded();
  return is_proved ? make_derived_claim(true, ClaimReason::kSubGaussian)
                   : Claim{ClaimReason::kNoProof};
}

// `bias` is a nonzero polynomial whose expectation is the bias.
Claim refute_zero_mean(NoiseModel& model, const CoordinateNoise& noise, const Polynomial& bias) {
  const Vector& point = model.generic_point();
  for (const double round : {1.0, 2.0, kLateRounds[0]}) {
    const Interval range =
        PolynomialBounds(model.algebra(), model.make_point_box(point, round)).enclose(bias);
    if (!range.contains(0)) {
      return make_refuted_claim(ClaimReason::kBias, {point}, compute_abs(range).low, 0);
    }
  }
  const bool has_draws = (model.algebra().get_input_kinds(bias) & Atom::kDraw) != 0;
  if (!has_draws || !has_finite_variance(noise)) return {ClaimReason::kNoProof};
  const Matrix samples = model.sample({&bias, 1}, point, 1, kBiasSampleCount);
  const double mean = std::abs(samples.mean());
  const double threshold = kStandardErrors * subtract_row_means(samples).norm() / kBiasSampleCount;
  return mean > threshold
             ? make_refuted_claim(ClaimReason::kBias, {point}, mean, threshold)
             : make_sampled_claim(ClaimReason::kBias, kBiasSampleCount, mean, threshold);
}

struct BiasClaims {
  std::vector<Claim> zero_mean, summable;
};

void add_bias_claims(NoiseModel& model, const CoordinateNoise& noise, const Polynomial& source,
                     const OptionalRate& step, BiasClaims& claims) {
  if (noise.attained_pole_order >= 1) {
    claims.zero_mean.push_back(
        make_derived_claim(false, ClaimReason::kInfiniteMoment, 1 / noise.attained_pole_order, 1));
    return;
  }
  const Polynomial bias = integrate_draws(model.algebra(), source);
  if (model.algebra().is_zero(bias)) {
    const bool has_mean = source.empty() || noise.tail.pole_order < 1;
    claims.zero_mean.push_back(has_mean ? make_derived_claim(true, ClaimReason::kZeroExpectation)
                                        : Claim());
    return;
  }
  const bool has_draws = (model.algebra().get_input_kinds(bias) & Atom::kDraw) != 0;
  claims.zero_mean.push_back(refute_zero_mean(model, noise, bias));
  const Claim series = test_series(multiply_rates(step, model.compute_rate(bias)));
  claims.summable.push_back(has_draws && !series.is_decided() ? Claim() : series);
}

// Probes at distance delta smooth the cost, which changes a Lipschitz field by O(delta).
void add_probe_claims(NoiseModel& model, const StepScheduleProperties& schedule,
                      const std::function<bool()>& is_field_lipschitz, BiasClaims& claims) {
  bool has_probes = false;
  bool is_summable = true;
  for (const Polynomial& radius : model.convert_probe_radii()) {
    if (radius.empty()) continue;
    has_probes = true;
    const OptionalRate rate = model.compute_rate(radius);
    for (const size_t block : schedule.learner_blocks) {
      is_summable &= test_series(multiply_rates(schedule.rates[block], rate)).is_true();
    }
  }
  if (!has_probes) return;
  claims.zero_mean.push_back({ClaimReason::kProbeBias});
  claims.summable.push_back(is_summable && is_field_lipschitz()
                                ? make_derived_claim(true, ClaimReason::kProbeRadiusSummable)
                                : Claim{ClaimReason::kProbeBias});
}

}  // namespace

std::vector<ConvergenceCondition> check_noise_conditions(
    NoiseModel& model, const StepScheduleProperties& schedule,
    const std::vector<ExcitationSite>& sites, const std::function<bool()>& is_field_lipschitz) {
  const auto get_step_rate = [&](const CoordinateNoise& noise) {
    return schedule.rates[model.geometry().get_block_index(noise.coordinate)];
  };
  BiasClaims bias = try_proof([&] {
    BiasClaims claims;
    const std::vector<Polynomial> sources = model.convert_bias_sources();
    for (const CoordinateNoise& noise : model.coordinates()) {
      add_bias_claims(model, noise, sources[noise.coordinate], get_step_rate(noise), claims);
    }
    add_probe_claims(model, schedule, is_field_lipschitz, claims);
    return claims;
  });
  if (bias.zero_mean.empty()) bias.zero_mean.emplace_back();
  model.algebra().reset_work();
  const ConvergenceCondition excitation{ConditionKind::kNoiseExcitesEveryDirection,
                                        try_proof([&] { return test_excitation(model, sites); })};
  const auto is_noise_free = [](const CoordinateNoise& noise) { return noise.value.empty(); };
  const Claim zero_mean = combine_claims(bias.zero_mean);
  if (zero_mean.is_true() && std::ranges::all_of(model.coordinates(), is_noise_free)) {
    return {excitation};
  }

  const auto test_all =
      [&](const std::function<Claim(const CoordinateNoise&, const OptionalRate&)>& test) {
        std::vector<Claim> claims;
        for (const CoordinateNoise& noise : model.coordinates()) {
          claims.push_back(test(noise, get_step_rate(noise)));
        }
        return combine_claims(claims);
      };
  std::vector<ConvergenceCondition> conditions = {
      {ConditionKind::kNoiseHasMeanZero, zero_mean},
      {ConditionKind::kNoiseVarianceBounded,
       test_all(
           [](const CoordinateNoise& noise, const OptionalRate&) { return test_variance(noise); })},
      {ConditionKind::kSquaredNoiseSummable, test_all(test_squared_noise)},
      {ConditionKind::kMomentStepsSummable, test_all(test_moment_condition)},
      {ConditionKind::kSubGaussianStepsVanish, test_all(test_sub_gaussian_condition)},
      excitation};
  if (!bias.summable.empty()) {
    conditions.push_back({ConditionKind::kBiasSummable, combine_claims(bias.summable)});
  }
  return conditions;
}

}  // namespace gradplay
