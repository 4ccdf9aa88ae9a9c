// The discretisations of one ODE dx/dt = v(x) + bias on the players' spaces. They have the same
// state layout, so an orbit can change its method at any step. Thread-safe.
#pragma once

#include <memory>

#include "analysis/dynamics/dynamical_system.h"

namespace gradplay {

struct FlowDefinition {
  Expr point;     // the variable on which `velocity` and `domain` depend
  Expr velocity;  // satisfies the equality constraints of the spaces
  std::vector<ActionBlock> blocks;
  Expr domain;  // an orbit stops outside it; may be null
};

class FlowSystems {
 public:
  explicit FlowSystems(FlowDefinition definition);

  // Adaptive steps of the Dormand-Prince method of order 5, and of an L-stable Rosenbrock method of
  // order 3 for stiff fields. A rejected step leaves the point and the clock unchanged.
  const DynamicalSystem& get_explicit_system() const { return *explicit_system_; }
  const DynamicalSystem& get_implicit_system() const { return *implicit_system_.get(); }
  const DynamicalSystem& get_euler_system() const { return *euler_system_.get(); }

  // Returns a state at time 0. `scale` is the expected range of each coordinate.
  Vector make_state(ReplicaId replica, const Vector& actions, const Vector& scale,
                    double tolerance) const;
  // Returns v at the state's point, without the bias and the inequality constraints.
  Vector compute_velocity(const Vector& state) const;
  Vector compute_velocity(ReplicaId replica, const Vector& actions) const;

  // Measures the error of later steps against `scale`. A coordinate whose zero set is invariant is
  // measured against its own magnitude instead, which is equivalent to using its logarithm.
  void set_error_scale(Vector& state, const Vector& scale) const;
  void set_bias(Vector& state, const Vector& bias) const;

 private:
  using SystemPointer = std::unique_ptr<const DynamicalSystem>;
  enum class Method : uint8_t { kDormandPrince, kRosenbrock, kEuler };

  bool has_outward_velocity() const;
  SystemPointer build_system(Method method) const;

  FlowDefinition definition_;
  AngleEmbedding embedding_;
  VectorFunction velocity_function_;
  bool needs_boundary_projection_;
  SystemPointer explicit_system_;
  Lazy<SystemPointer> implicit_system_, euler_system_;
};

// The state indices of the next step size and of the error tolerance of one step.
inline constexpr size_t kStepSizeIndex = DynamicalSystem::kStreamIndex + 1;
inline constexpr size_t kToleranceIndex = kStepSizeIndex + 1;

}  // namespace gradplay
