// The asymptotic size of a polynomial as the round n tends to infinity, and the convergence of its
// series by Bertrand's test.
#pragma once

#include <array>

#include "analysis/algebra/polynomial_bounds.h"

namespace gradplay {

// f(n) / (n^a log(n)^b log(log(n))^c) approaches `coefficient`, where `exponents` is (a, b, c).
// An infinite a means faster than any power.
struct GrowthRate {
  Interval coefficient;
  std::array<double, 3> exponents{};

  // If false, the rate is only an upper bound.
  bool is_exact() const { return !coefficient.contains(0); }
  // Returns the sign of the first difference from `other`: negative if this rate is smaller.
  int compare(const std::array<double, 3>& other = {}) const;
  // Returns whether the sum of |f(n)| is finite, or nullopt if the rate does not decide it.
  std::optional<bool> is_summable() const;
};

// These return nullopt if the result is indeterminate, such as exp(n) exp(-sqrt(n)).
std::optional<GrowthRate> multiply(const GrowthRate& a, const GrowthRate& b);
std::optional<GrowthRate> raise(const GrowthRate& base, double exponent);

// `algebra` and `bounds` must outlive it. `bounds` supplies the ranges of the other inputs.
class GrowthAnalyzer {
 public:
  GrowthAnalyzer(Algebra& algebra, PolynomialBounds& bounds) : algebra_(algebra), bounds_(bounds) {}

  // Return nullopt if the rate is unknown.
  std::optional<GrowthRate> compute_rate(const Polynomial& polynomial);
  std::optional<GrowthRate> compute_rate(const Factor& factor);

 private:
  Polynomial resolve_steps(const Polynomial& polynomial);
  std::optional<GrowthRate> compute_atom_rate(AtomIndex index);
  std::optional<GrowthRate> compute_logarithm_rate(const Polynomial& argument, GrowthRate rate);

  Algebra& algebra_;
  PolynomialBounds& bounds_;
  std::map<AtomIndex, std::optional<GrowthRate>> atom_rates_;
};

}  // namespace gradplay
