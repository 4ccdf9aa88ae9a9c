// The compiled gradients and costs that the Nash tests evaluate. GameFunctions is compiled once and
// serves every replica; it is immutable and thread-safe. A GameEvaluator binds it to one replica
// and limits the work spent on one point; it is not thread-safe.
//
// A switch is one element of an inequality that depends on the actions, such as those in the
// derivatives of abs, max and where. A kink is a switch across which the gradient jumps. Giving a
// kink a weight between 0 and 1 selects an element of the generalised gradient.
#pragma once

#include <optional>

#include "analysis/field/constraint_geometry.h"
#include "analysis/numerics/vector_function.h"

namespace gradplay {

// The largest matrix that is stored and factorised; larger ones are only multiplied by vectors.
inline constexpr int64_t kMaxDenseSize = 256;

// A joint action, with weights for some switches. The other switches follow the action.
struct WeightedPoint {
  Vector point;
  std::vector<size_t> kinks;  // switch indices
  Vector weights;             // for each of `kinks`

  int64_t unknown_count() const { return point.size() + weights.size(); }
};

struct GradientSample {
  Vector gradient, rounding_error;
  Vector slacks;              // for each switch; it changes sign where the switch does
  bool is_saturated = false;  // an exp, tanh or erf is within rounding error of its limit
};

struct CostSample {
  Vector costs, rounding_error;  // for each block; empty if the game has only gradients
  bool is_in_domain = true;
};

// The gradient of each block when it alone plays its coordinates of the variable `deviation`.
struct UnilateralField {
  Expr deviation, field;
};

class GameFunctions {
 public:
  // `unilateral_field` gives the Hessians of all members of a group in one evaluation.
  explicit GameFunctions(const SymbolicGame& game, const UnilateralField& unilateral_field = {});

  bool has_costs() const { return has_costs_; }
  bool is_quadratic() const { return is_quadratic_; }
  bool is_smooth() const { return is_smooth_; }  // no operation has a kink, jump or cusp
  bool has_unilateral_field() const { return unilateral_product_.has_value(); }

 private:
  friend class GameEvaluator;

  struct CountedFunction {
    CountedFunction(std::vector<Expr> inputs, const std::vector<Expr>& outputs);
    VectorFunction function;
    double operation_count;
  };

  int64_t switch_count_ = 0;
  bool has_costs_, is_quadratic_, is_smooth_;
  std::optional<CountedFunction> gradient_, jacobian_product_, costs_, unilateral_product_;
};

class GameEvaluator {
 public:
  // `functions` and `geometry` must outlive this object.
  GameEvaluator(const GameFunctions& functions, const ConstraintGeometry& geometry,
                int64_t cell_index, int64_t repetition_index);

  const GameFunctions& functions() const { return functions_; }
  const ConstraintGeometry& geometry() const { return geometry_; }

  GradientSample evaluate_gradient(const WeightedPoint& location);
  CostSample evaluate_costs(const Vector& point);
  // Each row of `directions` changes the point and then the weights. The same row of the result is
  // the derivative of the gradient and then the slacks.
  Matrix differentiate(const WeightedPoint& location, const Matrix& directions);
  // Returns each block's own Hessian times its coordinates of `direction`. It requires a
  // UnilateralField, and ignores the weights.
  Vector multiply_own_hessians(const Vector& point, const Vector& direction);

  // Loops must stop once the budget is exhausted, and the verdict is then undecided.
  void consume_budget(double operation_count) { remaining_operations_ -= operation_count; }
  bool is_budget_exhausted() const { return remaining_operations_ < 0; }

 private:
  Vector pack_state(const WeightedPoint& location) const;
  Vector evaluate(const GameFunctions::CountedFunction& function, const Vector& arguments);

  const GameFunctions& functions_;
  const ConstraintGeometry& geometry_;
  double cell_index_, repetition_index_;
  double remaining_operations_;
};

}  // namespace gradplay
