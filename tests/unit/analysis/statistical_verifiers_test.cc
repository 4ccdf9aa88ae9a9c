// The verifiers that decide from the statistics of orbits and sample paths.
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "analysis/numerics/deterministic_rng.h"
#include "analysis/verifiers/aperiodic_orbit.h"
#include "analysis/verifiers/convergent_tail.h"
#include "analysis/verifiers/divergence.h"
#include "analysis/verifiers/noise_averaging.h"
#include "analysis/verifiers/point_attraction.h"
#include "analysis/verifiers/stationary_distribution.h"
#include "formula/ir/random_stream.h"
#include "tests/unit/analysis/test_systems.h"

namespace gradplay {
namespace {

Certificate verify_aperiodic_map(const DynamicalSystem& system, const Vector& start) {
  Vector state = system.make_state({}, 0, start);
  const Vector scale = Vector::Ones(start.size());
  std::vector<WindowStatistics> windows;
  for (int64_t step_count = 512; step_count <= 8192; step_count *= 2) {
    windows.push_back(simulate_windows(system, {&state, 1}, {&scale, 1}, step_count)[0]);
  }
  const TangentOrbit orbit{state, scale};
  LyapunovExponents exponents = measure_largest_exponents(system, {&orbit, 1}, 20'000)[0];
  measure_spectrum(system, orbit, 20'000, exponents);
  return verify_aperiodic_orbit(windows, scale, exponents, 0, {});
}

Certificate verify_rotation(double growth) {
  const double c = growth * std::cos(1), s = growth * std::sin(1);
  return verify_aperiodic_map(
      *make_map(2,
                [=](const auto& x) {
                  return std::vector{c * x[0] - s * x[1], s * x[0] + c * x[1]};
                }),
      Vector{{1.0, 0}});
}

TEST(AperiodicOrbitTest, HenonSpectrumSumsToLogDeterminant) {
  const auto system = make_map(2, [](const auto& x) {
    return std::vector{1 - 1.4 * x[0] * x[0] + x[1], 0.3 * x[0]};
  });
  const Certificate chaos = verify_aperiodic_map(*system, Vector{{0.1, 0.1}});
  ASSERT_EQ(chaos.kind, OutcomeKind::kChaotic);
  const LyapunovExponents& exponents = chaos.exponents.value();
  EXPECT_NEAR(exponents.largest.value, 0.41922, 2 * exponents.largest.error);
  EXPECT_NEAR(exponents.spectrum.at(0) + exponents.spectrum.at(1), std::log(0.3), 1e-3);
}

// On the diagonal, two coupled logistic maps have the transverse exponent log 2 + log(1 - 2
// coupling).
TEST(AperiodicOrbitTest, TransverseExponentDecidesAttraction) {
  for (const double coupling : {-0.125, 0.375}) {
    const auto system = make_map(2, [=](const auto& x) {
      const Expr a = 3.99999 * x[0] * (1 - x[0]), b = 3.99999 * x[1] * (1 - x[1]);
      return std::vector{a + coupling * (b - a), b + coupling * (a - b)};
    });
    const Certificate chaos = verify_aperiodic_map(*system, Vector{{0.3, 0.3}});
    ASSERT_EQ(chaos.kind, OutcomeKind::kChaotic);
    EXPECT_NEAR(chaos.exponents.value().largest.value, std::numbers::ln2, 0.01);
    EXPECT_NEAR(chaos.exponents.value().transverse.value().value, std::log(2 * (1 - 2 * coupling)),
                0.01);
    EXPECT_EQ(chaos.is_attracting, coupling > 0);
  }
}

TEST(AperiodicOrbitTest, IrrationalRotationIsRecurrent) {
  EXPECT_EQ(verify_rotation(1).kind, OutcomeKind::kRecurrent);
}

TEST(AperiodicOrbitTest, SlowSpiralsDrift) {
  EXPECT_EQ(verify_rotation(1 + 1e-8).reason, ReasonCode::kDrifting);
  EXPECT_EQ(verify_rotation(1 - 1e-8).reason, ReasonCode::kDrifting);
}

Certificate verify_sequence(const std::function<double(double)>& get_term) {
  std::vector<Epoch> epochs;
  for (int k = 10; k < 15; ++k) {
    const Vector first{{get_term(std::ldexp(1, k))}}, last{{get_term(std::ldexp(2, k))}};
    epochs.push_back({first.cwiseMin(last), first.cwiseMax(last), last});
  }
  return verify_convergent_tail(epochs, {});
}

TEST(ConvergentTailTest, PowerLawIsExtrapolated) {
  const Certificate limit = verify_sequence([](double n) { return 3 + 1 / std::sqrt(n); });
  ASSERT_EQ(limit.kind, OutcomeKind::kPoint);
  EXPECT_NEAR(limit.point[0], 3, 1e-12);
  EXPECT_GT(limit.uncertainty[0], 1 / std::sqrt(0x1p15));
}

TEST(ConvergentTailTest, LogarithmDoesNotConverge) {
  EXPECT_FALSE(verify_sequence([](double n) { return std::log(n); }).is_verified());
}

Certificate verify_drift(const Equations& equations) {
  const auto system = make_map(1, equations);
  const Vector earlier_state = iterate_map(*system, Vector{{0.0}}, 500);
  return verify_divergence(*system, nullptr,
                           {earlier_state, advance_state(*system, earlier_state, 500),
                            Vector::Zero(1), Vector::Ones(1), 64});
}

TEST(DivergenceTest, LogarithmicGrowthDiverges) {
  EXPECT_EQ(verify_drift([](const auto& x) { return std::vector{x[0] + exp(-x[0])}; }).kind,
            OutcomeKind::kDiverged);
}

TEST(DivergenceTest, DistantFixedPointIsNotDivergence) {
  EXPECT_FALSE(verify_drift([](const auto& x) {
                 return std::vector{x[0] + 1e-9 * (1e9 - x[0])};
               }).is_verified());
}

Certificate verify_autoregression(double coefficient) {
  DeterministicRng rng;
  std::vector<Matrix> paths(32, Matrix(1024, 1));
  for (Matrix& path : paths) {
    double x = 0;
    for (double& sample : path.reshaped()) sample = x = coefficient * x + rng.draw_normal();
  }
  return verify_stationary_distribution(paths, {});
}

TEST(StationaryDistributionTest, AutoregressionHasItsVariance) {
  const Certificate certificate = verify_autoregression(0.8);
  ASSERT_EQ(certificate.kind, OutcomeKind::kStationary);
  EXPECT_NEAR(certificate.spread[0], 1 / 0.6, 0.05);  // the standard error is 0.014
}

TEST(StationaryDistributionTest, RandomWalkIsNotStationary) {
  EXPECT_EQ(verify_autoregression(1).reason, ReasonCode::kNotStationary);
}

TEST(PointAttractionTest, SamplesInOtherWellRemain) {
  const auto system =
      make_map(1, [](const auto& x) { return std::vector{x[0] + 0.1 * x[0] * (1 - x[0] * x[0])}; });
  AttractionQuery query{.point = Vector{{1.0}},
                        .negligible_distance = Vector{{1e-9}},
                        .duration = 1000,
                        .max_step_count = 1000};
  for (const double x : {-1.1, -0.9, 0.5, 0.8, 0.9, 1.1, 1.2, 1.3}) {
    query.states.push_back(system->make_state({}, 0, Vector{{x}}));
  }
  EXPECT_EQ(measure_attraction(*system, query).remaining_fraction, 0.25);
}

// Robbins-Monro steps towards 0, with noise that is a function of a uniform draw.
AveragingResult verify_noise(const std::function<Expr(Expr)>& build_noise) {
  const auto system = make_map(1, [&](const auto& x) {
    const Expr noise = build_noise(RandomStream(1, make_round_index()).draw_uniform({}));
    return std::vector{x[0] + (noise - x[0]) / make_round_index()};
  });
  AveragingQuery query{.scale = Vector::Ones(1),
                       .round_count = 2048,
                       .get_step = [](double n) { return 1 / n; },
                       .compute_velocity = [](const Vector& x) -> Vector { return -x; }};
  for (int64_t k = 0; k < 32; ++k) {
    query.states.push_back(system->make_state({0, k}, 0, Vector{{0.5}}));
  }
  return verify_noise_averaging(*system, query, {});
}

TEST(NoiseAveragingTest, ConstantBiasIsMeasured) {
  const AveragingResult result = verify_noise([](Expr u) { return u; });
  ASSERT_EQ(result.bias.size(), 1);
  EXPECT_NEAR(result.bias[0], 0.5, 4 * result.bias_error[0]);
}

TEST(NoiseAveragingTest, CauchyNoiseDoesNotAverage) {
  EXPECT_EQ(verify_noise([](Expr u) {
              return apply_elementwise(Op::kTan, {std::numbers::pi * (u - 0.5)});
            }).failure,
            ReasonCode::kNoiseNotAveraged);
}

}  // namespace
}  // namespace gradplay
