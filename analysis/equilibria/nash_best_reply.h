// Tests whether each player's action is a local best reply: by regret for a finite player, and
// otherwise by first-order conditions, then curvature, then a probe of the cost.
#pragma once

#include "analysis/equilibria/nash_first_order.h"
#include "analysis/numerics/test_result.h"

namespace gradplay {

struct BestReplyVerdict {
  TestResult nash_test;  // of the player with the least favourable result
  // The first-order conditions hold and are meaningful, or the point is Nash.
  bool is_critical = false;
};

// `location_error` bounds the distance to a kink or cusp that Newton's method did not solve for.
// It is empty if `model` is critical.
BestReplyVerdict test_best_replies(GameEvaluator& evaluator, const FirstOrderModel& model,
                                   const Vector& location_error = {});

// Returns the result of the first-order test of the block that fails it by the widest margin.
TestResult report_first_order_failure(const FirstOrderModel& model);

}  // namespace gradplay
