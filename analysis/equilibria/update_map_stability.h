// The expected round of the rules as a discrete-time map. Given a rest point of the mean dynamics,
// it computes the spectral radius of the map's Jacobian and the stable step sizes. UpdateMap
// is immutable and thread-safe.
#pragma once

#include "analysis/equilibria/critical_points.h"
#include "analysis/equilibria/local_linearization.h"
#include "analysis/equilibria/rule_memory.h"

namespace gradplay {

class UpdateMap {
 public:
  // `instance` may depend on the variable `param`; `typical_value` is a representative value of it.
  explicit UpdateMap(const GameInstance& instance, Expr param = {}, double typical_value = 0);

  // `model` is the linearisation of the mean dynamics at the point.
  MapStability analyze_stability(const LocalLinearization& model) const;
  // Corrects `flow`, the stability of the mean dynamics of the actions, for a custom rule's memory.
  FlowStability include_memory(FlowStability flow, const LocalLinearization& model) const;
  // Returns false if the rules cannot play `point`, such as a probability below their exploration
  // floor.
  bool is_reachable(const Vector& point) const;
  // Returns the Jacobian whose eigenvalues are the multipliers of the fixed point model.point, or
  // nullopt if the point is not fixed or the Jacobian is undefined.
  std::optional<Matrix> linearize_fixed_point(const LocalLinearization& model, double param) const;

  // The map on its state, which is the joint action unless the rules have memory. `start` is the
  // initial joint action, on which constants of the rules may depend.
  bool is_available() const { return functions_.has_value(); }
  bool has_memory() const { return has_memory_; }
  Vector make_state(const Vector& start, double param) const;
  // Returns the next state, followed by its joint action.
  Vector advance_state(const Vector& state, const Vector& start, double param) const;
  Matrix compute_state_jacobian(const Vector& state, const Vector& start, double param) const;

 private:
  struct MapFunctions {
    VectorFunction initial_state;  // (point, scale, param) to state
    VectorFunction next_state;     // (state, point, scale, param) to (state, its actions)
    VectorFunction derivative;     // as next_state, to the Jacobians of state and actions
    VectorFunction first_actions;  // (point, scale, param) to the actions after one round
    VectorFunction first_derivative;
  };
  // The arguments at which to linearise the map. `failure_reason` is nonempty if that is
  // impossible.
  struct LinearizationPoint {
    const LocalLinearization& model;
    Vector point;
    double param = 0;
    Vector state;
    std::string failure_reason;
  };

  bool detect_memory(double param) const;
  LinearizationPoint make_linearization_point(const LocalLinearization& model, Vector point,
                                              double param) const;
  void settle_memory(LinearizationPoint& base_point) const;
  RoundLinearization differentiate_round(const Vector& arguments) const;
  Matrix compute_jacobian(const LinearizationPoint& base_point, double scale) const;
  void add_stable_steps(const LinearizationPoint& base_point, double uncertainty,
                        MapStability& stability) const;

  ConstraintGeometry geometry_;
  int64_t round_;
  size_t state_size_ = 0;
  double max_step_ = NAN;
  std::optional<MapFunctions> functions_;
  std::string unavailable_reason_;  // why `functions_` is empty
  bool has_memory_ = false;         // whether the actions do not determine the state
  bool has_custom_memory_ = false;  // see ExpectedRound
};

}  // namespace gradplay
