// The verifiers of points, cycles and heteroclinic cycles.
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "analysis/verifiers/closed_orbit.h"
#include "analysis/verifiers/consistency.h"
#include "analysis/verifiers/heteroclinic_cycle.h"
#include "tests/unit/analysis/test_systems.h"

namespace gradplay {
namespace {

Certificate verify_logistic_orbit(double r, double start, int64_t step_count, int64_t period,
                                  bool is_final = false) {
  const auto system = make_logistic_map(r);
  return verify_periodic_orbit(
      *system,
      {iterate_map(*system, Vector{{start}}, step_count), Vector::Ones(1), period, is_final}, {});
}

TEST(PeriodicOrbitTest, FixedPointHasItsMultiplier) {
  const Certificate point = verify_logistic_orbit(2.5, 0.3, 15, 1);
  ASSERT_EQ(point.kind, OutcomeKind::kPoint);
  EXPECT_NEAR(point.point[0], 0.6, 1e-15);
  EXPECT_NEAR(point.exponents.value().largest.value, std::log(0.5), 1e-14);
  EXPECT_EQ(point.is_attracting, true);
}

TEST(PeriodicOrbitTest, MultipleOfPeriodIsReduced) {
  const Certificate cycle = verify_logistic_orbit(3.2, 0.3, 40, 12);
  ASSERT_EQ(cycle.kind, OutcomeKind::kCycle);
  EXPECT_EQ(cycle.period, 2);
  // The multiplier of the 2-cycle is 4 + 2 r - r^2.
  EXPECT_NEAR(cycle.exponents.value().largest.value, std::log(0.16) / 2, 1e-12);
}

TEST(PeriodicOrbitTest, DivisorOfPeriodIsRejected) {
  EXPECT_EQ(verify_logistic_orbit(3.001, 0.3, 100'000, 1, true).reason, ReasonCode::kUnstable);
}

TEST(PeriodicOrbitTest, UnstablePointNeedsOrbitThatStaysOnIt) {
  EXPECT_FALSE(verify_logistic_orbit(4, 0.75, 10, 1).is_verified());
  EXPECT_EQ(verify_logistic_orbit(4, 0.75, 10, 1, true).is_attracting, false);
}

TEST(PeriodicOrbitTest, NearMissIsNotFixedPoint) {
  const auto system =
      make_map(1, [](const auto& x) { return std::vector{x[0] + 1e-12 + x[0] * x[0]}; });
  EXPECT_FALSE(
      verify_periodic_orbit(
          *system, {iterate_map(*system, Vector{{-0.1}}, 100'000), Vector::Ones(1), 1, true}, {})
          .is_verified());
}

TEST(PeriodicOrbitTest, PointThatMovesWithRoundIsRejected) {
  const auto system = make_map(
      1, [](const auto& x) { return std::vector{0.5 * x[0] + less(1e6, make_round_index())}; });
  EXPECT_FALSE(
      verify_periodic_orbit(
          *system, {iterate_map(*system, Vector{{1.0}}, 100), Vector::Ones(1), 1, true}, {})
          .is_verified());
}

// The normal form of a Hopf bifurcation: r' = growth r (1 - r^2), at unit angular speed.
std::vector<Expr> build_hopf_field(const std::vector<Expr>& x, double growth) {
  const Expr radial = growth * (1 - x[0] * x[0] - x[1] * x[1]);
  return {radial * x[0] - x[1], radial * x[1] + x[0]};
}

Certificate verify_hopf_flow(double growth) {
  const auto flow = make_flow(2, [growth](const auto& x) { return build_hopf_field(x, growth); });
  const DynamicalSystem& system = flow->get_explicit_system();
  const Vector state =
      advance_state(system, flow->make_state({}, Vector{{0.9, 0}}, Vector::Ones(2), 1e-8), 600);
  return verify_closed_orbit(system, {state, Vector::Ones(2), 500}, {});
}

TEST(ClosedOrbitTest, CycleOfFlowHasItsPeriodAndFloquetExponent) {
  const Certificate cycle = verify_hopf_flow(0.1);
  ASSERT_EQ(cycle.kind, OutcomeKind::kCycle);
  EXPECT_NEAR(cycle.period, 2 * std::numbers::pi, 1e-9);
  EXPECT_NEAR(cycle.exponents.value().spectrum.at(1), -0.2, 1e-7);
}

TEST(ClosedOrbitTest, HarmonicOscillatorIsRecurrent) {
  EXPECT_EQ(verify_hopf_flow(0).reason, ReasonCode::kNeutralOrbit);
}

TEST(ClosedOrbitTest, SlowSpiralDoesNotClose) {
  EXPECT_FALSE(verify_hopf_flow(1e-6).is_verified());
}

TEST(ClosedOrbitTest, InvariantCircleOfMapHasItsRotationNumber) {
  const auto system = make_map(2, [](const auto& x) {
    const std::vector<Expr> field = build_hopf_field(x, 1);
    return std::vector{x[0] + 0.1 * field[0], x[1] + 0.1 * field[1]};
  });
  const Certificate cycle = verify_closed_orbit(
      *system, {iterate_map(*system, Vector{{1.0, 0}}, 200), Vector::Ones(2), 500}, {});
  ASSERT_EQ(cycle.kind, OutcomeKind::kCycle);
  EXPECT_NEAR(cycle.period, 2 * std::numbers::pi / std::asin(0.1), 1e-7);
}

TEST(ClosedOrbitTest, StiffCycleHasAsymptoticPeriod) {
  constexpr double kMu = 1000;
  const auto flow = make_flow(2, [](const auto& x) {
    return std::vector{kMu * (x[1] + x[0] - x[0] * x[0] * x[0] / 3), -x[0] / kMu};
  });
  const DynamicalSystem& system = flow->get_implicit_system();
  const Vector state =
      advance_state(system, flow->make_state({}, Vector{{2.0, 0}}, Vector::Ones(2), 1e-8), 20'000);
  // Dorodnitsyn's expansion for the van der Pol oscillator; the next term is -0.006.
  EXPECT_NEAR(verify_closed_orbit(system, {state, Vector::Ones(2), 20'000}, {}).period,
              (3 - 2 * std::numbers::ln2) * kMu + 7.014321 / std::cbrt(kMu), 0.01);
}

// May and Leonard's cycle attracts if alpha + beta > 2, with the ratio ((beta - 1) / (1 -
// alpha))^3.
Certificate verify_may_leonard(double alpha, double beta) {
  const auto flow = make_flow(3, [=](const auto& x) {
    std::vector<Expr> field;
    for (size_t i = 0; i < 3; ++i) {
      field.push_back(x[i] * (1 - x[i] - alpha * x[(i + 1) % 3] - beta * x[(i + 2) % 3]));
    }
    return field;
  });
  const Vector scale = Vector::Ones(3);
  const auto find_saddle = [&](Vector state) {
    state[kStepSizeIndex] = 0.3;
    return find_rest_point(flow->get_euler_system(), state, scale, {});
  };
  return verify_heteroclinic_cycle(
      flow->get_explicit_system(),
      {flow->make_state({}, Vector{{0.6, 0.3, 0.1}}, scale, 1e-8), scale, 20'000, find_saddle}, {});
}

TEST(HeteroclinicCycleTest, MayLeonardCycleHasItsEigenvalueRatio) {
  for (const double beta : {1.3, 1.9}) {
    const Certificate cycle = verify_may_leonard(0.8, beta);
    ASSERT_EQ(cycle.kind, OutcomeKind::kHeteroclinic) << beta;
    EXPECT_EQ(cycle.heteroclinic_cycle.value().itinerary.size(), 3);
    EXPECT_NEAR(cycle.heteroclinic_cycle.value().eigenvalue_ratio, std::pow((beta - 1) / 0.2, 3),
                1e-8);
  }
}

TEST(HeteroclinicCycleTest, NeutralAndRepellingCyclesAreRejected) {
  EXPECT_FALSE(verify_may_leonard(0.8, 1.2).is_verified());
  EXPECT_FALSE(verify_may_leonard(0.8, 1.1).is_verified());
}

TEST(ConsistencyTest, AttractingCycleWithPositiveExponentIsInconsistent) {
  Certificate cycle = verify_logistic_orbit(3.2, 0.3, 40, 2);
  EXPECT_TRUE(is_consistent(cycle));
  cycle.exponents = {.largest = {0.06, 0.001}};
  EXPECT_FALSE(is_consistent(cycle));
}

}  // namespace
}  // namespace gradplay
