// Adaptive integrator for one orbit of a stiff autonomous ODE, by Boost.Odeint's L-stable
// Rosenbrock method of order 4. Its accessors match those of OdeIntegrator. Not thread-safe.
#pragma once

#include <functional>

#include "analysis/numerics/ode_integrator.h"

namespace gradplay {

class ImplicitIntegrator {
 public:
  using JacobianFunction = std::function<Matrix(const Vector& state)>;

  // `compute_jacobian` must return the exact derivative of system.compute_rate.
  ImplicitIntegrator(OdeIntegrator::OdeSystem system, JacobianFunction compute_jacobian,
                     OdeStart start, double tolerance);

  // Takes one step that ends no later than `end_time`. Returns false if that is impossible.
  bool take_step(double end_time);

  double time() const { return controller_.time(); }
  const Vector& state() const { return current_.state; }
  Vector get_rate() const { return system_.compute_rate(current_.state); }
  int64_t step_count() const { return controller_.step_count(); }

 private:
  OdeIntegrator::OdeSystem system_;
  JacobianFunction compute_jacobian_;
  OdeStart current_;
  double tolerance_;
  StepSizeController controller_;
};

}  // namespace gradplay
