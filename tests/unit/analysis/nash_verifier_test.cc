#include "analysis/equilibria/nash_verifier.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <string>

#include "model/loader/experiment_loader.h"

namespace gradplay {
namespace {

// `tables` follows the top-level keys. Every player has step = 0.1.
NashVerifier make_verifier(const std::string& tables) {
  return NashVerifier(
      *load_experiment_text("game.toml", "rounds = 10\ndefaults.step = 0.1\n" + tables, {}));
}

std::string make_player(const std::string& name, const std::string& cost,
                        const std::string& keys = "init = 0.5") {
  return fmt::format("[[player]]\nname = \"{}\"\ncost = \"{}\"\n{}\n", name, cost, keys);
}

NashVerdict verify(const std::string& tables, const Vector& point, double uncertainty) {
  return make_verifier(tables).verify_point(0, 0, point,
                                            Vector::Constant(point.size(), uncertainty));
}

struct PointCase {
  const char* cost;
  const char* space;
  std::vector<double> start, expected_point;
  bool is_nash;
};

constexpr const char* kReal = "\"real\"";
constexpr const char* kUnitBox = "{ box = [0, 1] }";

TEST(NashVerifier, RefinesAndClassifiesOnePlayerPoints) {
  const std::vector<PointCase> cases = {
      {"(x[0] - 1)^2", kReal, {1.03}, {1}, true},
      {"(x[0] - 1)^4 + 7", kReal, {1.03}, {1}, true},
      {"(x[0] - 1)^3", kReal, {1.03}, {1}, false},
      {"x[0]^2 - x[1]^8 + 1", kReal, {0.01, 0.03}, {0, 0}, false},
      {"x[0]^4 + x[1]^6 + x[2]^4", kReal, {0.01, 0.03, -0.02}, {0, 0, 0}, true},
      {"(x[1] - x[0]^2) * (x[1] - 2*x[0]^2)", kReal, {0, 0}, {0, 0}, false},  // Peano's surface
      {"(x[1] - x[0]^2)^2 + x[0]^6", kReal, {0, 0}, {0, 0}, true},
      {"(x[0] - x[1])^4 - (x[0] + x[1])^6", kReal, {0, 0}, {0, 0}, false},
      {"(sum(x^2) - 1)^2", kReal, {0.606, 0.808}, {0.6, 0.8}, true},
      {"(x[0] - 0.5)^2/2 + abs(x[0])", kReal, {0.01}, {0}, true},
      {"(x[0] - 1.01)^2/2 + abs(x[0])", kReal, {-0.01}, {0.01}, true},
      {"sum((x - [0.5, 3, -0.9])^2)/2 + sum(abs(x))", kReal, {0.01, 2.02, -0.01}, {0, 2, 0}, true},
      {"sum((x - [0.5, 0.3, 0])^2)/2 + norm(x)", kReal, {0.01, 0.02, -0.01}, {0, 0, 0}, true},
      {"abs(x[0] + x[1] - 1) + sum(x^2)/2", kReal, {0.51, 0.52}, {0.5, 0.5}, true},
      {"abs(x[0] + x[1]) - (x[0] - x[1])^2", kReal, {0.01, 0.02}, {0, 0}, false},
      {"max(0, 1 - x[0]) + 0.1*x[0]^2", kReal, {1.02}, {1}, true},
      {"max([x[0] - 1, 2 - 2*x[0], -5])", kReal, {1.02}, {1}, true},
      {"max(x[0], 0)^2", kReal, {1e-200}, {0}, true},
      {"max(x[0], 0)^2", kReal, {-1}, {-1}, true},
      {"abs(x[0] - 1)^1.5", kReal, {1.02}, {1}, true},
      {"sqrt(abs(x[0]))", kReal, {0.02}, {0}, true},
      {"x[0]^2 - abs(x[0])", kReal, {0}, {0}, false},
      {"where(x[0] >= 0, x[0]^2, -x[0]^2)", kReal, {0}, {0}, false},
      {"where(x[0] >= 1, x[0], 10)", kReal, {1}, {1}, true},
      {"where(x[0] > 0, -1, 0) + x[0]^2", kReal, {0}, {0}, false},
      {"sum(x^2) - 4*relu(x[0])*relu(-x[1])", kReal, {0, 0}, {0, 0}, false},
      {"softplus(x[0]) - x[0]/2", kReal, {0.01}, {0}, true},
      {"sum(x^2) + 4*x[0]*x[1]", kUnitBox, {0.01, 0.02}, {0, 0}, true},
      {"sum(x^2) - 4*x[0]*x[1]", kUnitBox, {0, 0}, {0, 0}, false},
      {"x[0]^3", kUnitBox, {0.03}, {0}, true},
      {"sqrt(x[0])", kUnitBox, {0.03}, {0}, true},
      {"x[0] - sqrt(x[0])", kUnitBox, {0}, {0}, false},
      {"dot([3, 4], x)", "{ ball = 1 }", {-0.59, -0.79}, {-0.6, -0.8}, true},
      {"dot([1, 2], x^2)", "\"sphere\"", {0.01, 1}, {0, 1}, false},
      {"sum((x - [3, 4, 0])^2)", "{ budget = 3 }", {0.98, 2, 0.01}, {1, 2, 0}, true}};
  for (const PointCase& test_case : cases) {
    SCOPED_TRACE(test_case.cost);
    const size_t size = test_case.start.size();
    const std::string keys =
        fmt::format("dim = {0}\nspace = {1}\ninit = \"one_hot(0, {0})\"", size, test_case.space);
    const NashVerdict verdict =
        verify(make_player("x", test_case.cost, keys), to_vector(test_case.start), 0.05);
    EXPECT_EQ(verdict.nash_test.passed, test_case.is_nash) << verdict.nash_test.metric_name;
    EXPECT_LT(compute_max_norm(verdict.point - to_vector(test_case.expected_point)), 1e-7);
  }
}

TEST(NashVerifier, RejectsPointWithoutNearbyCriticalPoint) {
  for (const char* cost : {"(x - 1)^2", "abs(x - 1)", "exp(x)"}) {
    const NashVerdict verdict = verify(make_player("x", cost), Vector{{1.1}}, 0.05);
    EXPECT_FALSE(verdict.is_critical) << cost;
    EXPECT_EQ(verdict.nash_test.passed, false) << cost;
    EXPECT_EQ(verdict.point[0], 1.1) << cost;
  }
}

TEST(NashVerifier, UnderflowedGradientIsNotCritical) {
  for (const char* cost : {"-exp(-x^2)", "exp(-x^2)", "-tanh(x)", "-tanh(x - 22)", "exp(-x^3)"}) {
    const NashVerdict verdict = verify(make_player("x", cost), Vector{{40}}, 1e-9);
    EXPECT_FALSE(verdict.is_critical) << cost;
    EXPECT_NE(verdict.nash_test.passed, true) << cost;
  }
}

TEST(NashVerifier, PlayersMayShareOneKink) {
  const NashVerdict verdict =
      verify(make_player("x", "abs(x - y) + 0.3*x") + make_player("y", "abs(x - y) + 0.5*y"),
             Vector{{1.01, 0.99}}, 0.05);
  EXPECT_EQ(verdict.nash_test.passed, true) << verdict.nash_test.metric_name;
  EXPECT_NEAR(verdict.point[0], verdict.point[1], 1e-9);
}

TEST(NashVerifier, RefinesFinitePlayersToVertexOrMixedEquilibrium) {
  // The third actions are dominated; the rest is a coordination game that mixes at (1/3, 2/3).
  const std::string keys = "actions = 3";
  const NashVerifier verifier =
      make_verifier(make_player("x", "-[[2, 0, 0], [0, 1, 0], [-1, -1, -1]]", keys) +
                    make_player("y", "-[[2, 0, -1], [0, 1, -1], [0, 0, -1]]", keys));
  const auto verify_profile = [&](const Vector& strategy, double uncertainty) {
    return verifier.verify_point(0, 0, concatenate(strategy, strategy),
                                 Vector::Constant(6, uncertainty));
  };
  const NashVerdict pure = verify_profile(Vector{{0.97, 0.02, 0.01}}, 0.05);
  EXPECT_EQ(pure.nash_test.passed, true);
  EXPECT_EQ(pure.point, (Vector{{1, 0, 0, 1, 0, 0}}));
  const NashVerdict mixed = verify_profile(Vector{{0.35, 0.64, 0.01}}, 0.05);
  EXPECT_EQ(mixed.nash_test.passed, true);
  EXPECT_NEAR(mixed.point[0], 1.0 / 3, 1e-12);
  EXPECT_EQ(verify_profile(Vector{{0.97, 0.02, 0.01}}, 1e-3).nash_test.passed, false);
  EXPECT_EQ(verify_profile(Vector{{0, 0, 1}}, 0.05).nash_test.passed, false);
}

TEST(NashVerifier, UsesParamsAndSpacesOfEachCell) {
  const NashVerifier verifier = make_verifier(
      "[params]\nlimit = 1\n[sweep]\nlimit = [1, 3]\n" +
      make_player("x", "(x - 2)^2 + 0*limit", "space = { box = [0, \"limit\"] }\ninit = 0"));
  const Vector uncertainty{{0.05}};
  EXPECT_EQ(verifier.verify_point(0, 0, Vector{{0.99}}, uncertainty).nash_test.passed, true);
  EXPECT_EQ(verifier.verify_point(1, 0, Vector{{0.99}}, uncertainty).nash_test.passed, false);
  EXPECT_EQ(verifier.verify_point(1, 0, Vector{{1.99}}, uncertainty).point[0], 2);
}

TEST(NashVerifier, VerifiesLargeGroup) {
  // With own curvature 2 c + 2 / N, the only critical point is q = 1 / (2 c + 1 + 1 / N).
  constexpr int kCount = 5000;
  for (const double curvature : {1.0, -0.25}) {
    const std::string cost = fmt::format("{} * q[i]^2 - q[i] * (1 - mean(q))", curvature);
    const double expected = 1 / (2 * curvature + 1 + 1.0 / kCount);
    const NashVerdict verdict =
        verify(make_player("q", cost, fmt::format("count = {}\ninit = 0", kCount)),
               Vector::LinSpaced(kCount, expected - 0.01, expected + 0.02), 0.05);
    EXPECT_EQ(verdict.nash_test.passed, curvature > 0) << verdict.nash_test.metric_name;
    EXPECT_NEAR(verdict.point[7], expected, 1e-9);
  }
}

TEST(NashVerifier, FindsSingleNegativeCurvatureOfLargePlayer) {
  constexpr int kSize = 1000;
  for (const double shift : {0.0, 1.1}) {
    const std::string cost =
        fmt::format("sum((1 + arange({0})/{0}) * x^2 + x^4) - {1} * x[3]^2", kSize, shift);
    const NashVerdict verdict =
        verify(make_player("x", cost, fmt::format("dim = {}\ninit = 0", kSize)),
               Vector::Constant(kSize, 1e-3), 0.01);
    EXPECT_EQ(verdict.nash_test.passed, shift == 0) << verdict.nash_test.metric_name;
  }
}

TEST(NashVerifier, CountsJumpsInDraws) {
  // The expected payoff of a bid x against a uniform rival bid is x (1 - x).
  const NashVerifier verifier =
      make_verifier(make_player("x", "-where(x > uniform(0, 1), 1 - x, 0)",
                                "init = 0.5\nspace = { box = [0.05, 1] }\nfeedback = \"bandit\"\n"
                                "estimator = \"one-point\""));
  const NashVerdict optimum = verifier.verify_point(0, 0, Vector{{0.5}}, Vector{{0.01}});
  EXPECT_EQ(optimum.nash_test.passed, true) << optimum.nash_test.metric_name;
  EXPECT_NEAR(optimum.point[0], 0.5, 0.01);
  EXPECT_EQ(verifier.verify_point(0, 0, Vector{{0.05}}, Vector{{0.01}}).nash_test.passed, false);
}

}  // namespace
}  // namespace gradplay
