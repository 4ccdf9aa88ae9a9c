// Finds the intervals of step sizes in which a fixed point is stable, by a scan of the spectral
// radius and bisection at each change of stability.
#pragma once

#include <functional>

#include "analysis/equilibria/critical_points.h"

namespace gradplay {

struct StepScan {
  // Returns the spectral radius minus 1 at a step size.
  std::function<double(double step)> compute_radius_excess;
  // Returns the error of that value. A step with a smaller excess is neither stable nor unstable.
  std::function<double(double step)> compute_margin;
  double reference_step = 1;  // the scan covers 2^-24 to 2^12 times this step
  double actual_step = 1;     // always tested, so that the result agrees with its verdict
  // If no smaller step is stable, the scan ends at an excess above this.
  double max_initial_excess = INFINITY;
};

// Returns nullopt if the radius is undefined before the end of the first stable interval.
std::optional<std::vector<StepInterval>> find_stable_steps(const StepScan& scan);

}  // namespace gradplay
