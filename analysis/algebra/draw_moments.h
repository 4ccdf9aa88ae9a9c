// Expectations and tail bounds of polynomials in uniform draws. A normal draw appears as its
// Box-Muller transform, sqrt(-2 log u) cos(pi v).
#pragma once

#include "analysis/algebra/growth_rate.h"

namespace gradplay {

// Returns a polynomial with the same expectation over the draws, provided that it has one. Draws
// remain in the factors whose moments have no closed form here.
Polynomial integrate_draws(Algebra& algebra, const Polynomial& polynomial);

// An upper bound on the tail of a random variable X, after division by its growth rate.
struct TailBound {
  // E|X|^q is finite for q < 1 / pole_order. It is 0 if all moments are finite, and infinite if
  // none is known to be.
  double pole_order = 0;
  // |X| is bounded by this power of a sub-Gaussian variable, up to constants.
  double gaussian_degree = 0;
};

// The arguments of the constructor must outlive it. `bounds` supplies the other inputs' ranges.
class TailAnalyzer {
 public:
  TailAnalyzer(Algebra& algebra, PolynomialBounds& bounds, GrowthAnalyzer& growth)
      : algebra_(algebra), bounds_(bounds), growth_(growth) {}

  TailBound compute_upper_bound(const Polynomial& polynomial);
  // Returns p such that E|X|^q is infinite for all q >= 1 / p, or 0 if no such p is known.
  double find_attained_pole_order(const Polynomial& polynomial);

 private:
  TailBound bound_factor(const Factor& factor);
  double find_pole_order(const Factor& factor);

  Algebra& algebra_;
  PolynomialBounds& bounds_;
  GrowthAnalyzer& growth_;
  std::map<Factor, TailBound> factor_bounds_;
};

}  // namespace gradplay
