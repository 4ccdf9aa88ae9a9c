#include "analysis/interval/interval_function.h"

#include <gtest/gtest.h>

#include "analysis/numerics/deterministic_rng.h"
#include "formula/ir/composites.h"
#include "formula/ir/ops.h"
#include "formula/passes/derivative.h"
#include "formula/passes/rewrite.h"

namespace gradplay {
namespace {

Expr make_scalar_input() { return make_variable("x", {}); }

Enclosure enclose(Expr value, Interval x) {
  return IntervalFunction::compile({make_scalar_input()}, {value})->evaluate({&x, 1})[0];
}

// Compares `value` with the reference implementation at random points of random boxes.
void expect_enclosures_contain_samples(Expr input, Expr value) {
  constexpr double kReferenceError = 1e-11;  // the reference implementation rounds to nearest
  const IntervalFunction function = *IntervalFunction::compile({input}, {value});
  DeterministicRng rng;
  for (int trial = 0; trial < 60; ++trial) {
    IntervalBox box;
    Tensor point{input.shape(), {}};
    for (int64_t i = 0; i < input.size(); ++i) {
      const double x = trial % 4 == 0 ? std::round(2 * rng.draw_normal()) : 2 * rng.draw_normal();
      const double radius = trial % 3 == 0 ? 0 : std::pow(rng.draw_uniform(), 4) * 4;
      box.emplace_back(x - radius * rng.draw_uniform(), x + radius * rng.draw_uniform());
      point.values.push_back(x);
    }
    const std::vector<Enclosure> enclosures = function.evaluate(box);
    const Tensor expected = evaluate_constant(substitute(value, {{input, make_constant(point)}}));
    ASSERT_EQ(enclosures.size(), expected.values.size());
    for (size_t k = 0; k < enclosures.size(); ++k) {
      const double sample = expected.values[k];
      if (!std::isfinite(sample)) {
        EXPECT_FALSE(enclosures[k].is_defined()) << "trial " << trial;
        continue;
      }
      const double error = kReferenceError * (1 + std::abs(sample));
      EXPECT_FALSE(enclosures[k].is_empty()) << "trial " << trial;
      EXPECT_TRUE(enclosures[k].range.intersects({sample - error, sample + error}))
          << "trial " << trial << ", element " << k << ", value " << sample;
    }
  }
}

TEST(Interval, RoundsOutwardOnlyIfInexact) {
  EXPECT_EQ(Interval(1, 2) * Interval(-3, 0.5) + 1.0, Interval(-5, 2));
  EXPECT_TRUE((Interval(1) + 1e-30).high > 1 && (Interval(1) - 1e-30).low < 1);
  const Interval third = Interval(1) / 3.0;
  EXPECT_TRUE(std::fma(third.low, 3, -1) < 0 && std::fma(third.high, 3, -1) > 0);
  const Interval square = Interval(0.1) * 0.1;
  EXPECT_TRUE(std::fma(0.1, 0.1, -square.low) > 0 && std::fma(0.1, 0.1, -square.high) < 0);
}

TEST(Interval, HandlesOverflowUnderflowAndZeroDivisors) {
  EXPECT_TRUE(std::isfinite((Interval(1e300) * 1e300).low));
  EXPECT_EQ((Interval(1e300) * 1e300).high, INFINITY);
  EXPECT_GT((Interval(1e-300) * 1e-300).high, 0);
  EXPECT_EQ(Interval(0) * make_real_line(), Interval(0));
  EXPECT_EQ(Interval(1) / Interval(0, 2), Interval(0.5, INFINITY));
  EXPECT_EQ(Interval(1) / Interval(-1, 2), make_real_line());
}

TEST(IntervalFunction, EnclosesElementwiseOperations) {
  const Expr x = make_variable("x", {2});
  for (Op op = Op::kNeg; op <= Op::kEqual; op = static_cast<Op>(static_cast<int>(op) + 1)) {
    SCOPED_TRACE(static_cast<int>(op));
    std::vector<Expr> operands = {get_row(x, 0), get_row(x, 1)};
    operands.resize(op < Op::kPow ? 1 : 2);
    expect_enclosures_contain_samples(x, apply_elementwise(op, operands));
  }
}

TEST(IntervalFunction, EnclosesTensorOperations) {
  const Expr x = make_variable("x", {3, 3});
  const Expr row = get_row(x, 1);
  const std::vector<Expr> values = {matmul(x, transpose(x)),
                                    cumsum(transpose(x)),
                                    argsort(x),
                                    take(x, row),
                                    put(x, row, transpose(x)),
                                    add_at(x, row, 2.0),
                                    solve(x + 20 * eye(3), x),
                                    concat({x, slice(x, 1, 1, 2)}, 1),
                                    softmax(x),
                                    gradient(sum(reduce(Op::kMaxOf, x, 0)), x),
                                    sigmoid(x) + softplus(x),
                                    where(less(0.0, x), sqrt(x), power(x, 3.0))};
  for (size_t k = 0; k < values.size(); ++k) {
    SCOPED_TRACE(k);
    expect_enclosures_contain_samples(x, values[k]);
  }
}

TEST(IntervalFunction, ReportsKinksJumpsAndUndefinedValues) {
  const Expr x = make_scalar_input();
  EXPECT_TRUE(enclose(abs(x), {1, 2}).is_smooth());
  EXPECT_EQ(enclose(abs(x), {-1, 2}).flags, Enclosure::kKink);
  EXPECT_FALSE(enclose(gradient(abs(x), x), {-1, 2}).is_continuous());
  EXPECT_FALSE(enclose(log(x), {-1, 2}).is_defined());
  EXPECT_TRUE(enclose(log(x), {-2, -1}).is_empty());
  EXPECT_TRUE(enclose(where(less(0.0, x), log(x), x), {-2, -1}).is_smooth());
}

TEST(IntervalFunction, TreatsBranchingCompositesAsSmooth) {
  const Expr x = make_scalar_input();
  EXPECT_TRUE(enclose(sigmoid(3 * x), {-1, 2}).is_smooth());
  EXPECT_TRUE(enclose(softplus(x), {-1, 2}).is_smooth());
  EXPECT_TRUE(enclose(make_simplifier()(compute_logarithm(1 + x, 2)), {0, 9}).is_smooth());
}

TEST(IntervalFunction, RejectsUnboundVariable) {
  EXPECT_FALSE(IntervalFunction::compile({}, {make_scalar_input()}));
}

}  // namespace
}  // namespace gradplay
