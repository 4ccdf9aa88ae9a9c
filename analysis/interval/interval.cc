#include "analysis/interval/interval.h"

namespace gradplay {
namespace {

// Returns an upper bound on a / b for b >= 0, where b = 0 stands for the limit from above.
double divide_upward(double a, double b) {
  if (a == 0 || (a < 0 && std::isinf(b))) return 0;
  const double quotient = std::max(a / std::abs(b), -kMaxDouble);
  const bool is_exact =
      std::fma(quotient, b, -a) == 0 && std::min(std::abs(a), std::abs(quotient)) > kUnderflowBound;
  return is_exact ? quotient : quotient + (0x1p-52 * std::abs(quotient) + kUnderflowBound);
}

// Encloses base^exponent for base >= 0 and exponent >= 1.
Interval compute_nonnegative_power(Interval base, int exponent) {
  if (exponent == 1) return base;
  const Interval root = compute_nonnegative_power(base, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * base;
}

}  // namespace

Interval operator/(Interval a, Interval b) {
  if (b == Interval(0)) return make_real_line();
  if (b.high <= 0) return -a / -b;
  if (b.low < 0) return a == Interval(0) ? a : make_real_line();
  return {-divide_upward(-a.low, a.low < 0 ? b.low : b.high),
          divide_upward(a.high, a.high > 0 ? b.low : b.high)};
}

Interval compute_abs(Interval a) { return {std::max({a.low, -a.high, 0.0}), a.magnitude()}; }

Interval compute_integer_power(Interval a, int exponent) {
  if (exponent == 0) return 1;
  if (exponent < 0) return Interval(1) / compute_integer_power(a, -exponent);
  if (exponent % 2 == 0 || a.low >= 0) return compute_nonnegative_power(compute_abs(a), exponent);
  if (a.high <= 0) return -compute_nonnegative_power(-a, exponent);
  return {-compute_nonnegative_power({0, -a.low}, exponent).high,
          compute_nonnegative_power({0, a.high}, exponent).high};
}

}  // namespace gradplay
