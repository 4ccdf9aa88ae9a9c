// Closed intervals of real numbers with outward rounding. The result of an operation contains its
// exact value for all operands in the operand intervals. Exact results are not widened, and the
// rounding mode is never changed. An infinite endpoint means that the interval is unbounded.
#pragma once

#include <immintrin.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace gradplay {

struct Interval {
  double low = 0;
  double high = 0;

  Interval() = default;
  Interval(double value) : low(value), high(value) {}  // NOLINT(google-explicit-constructor)
  Interval(double low_value, double high_value) : low(low_value), high(high_value) {}

  bool operator==(const Interval&) const = default;
  double width() const { return high - low; }
  double midpoint() const { return std::clamp(0.5 * low + 0.5 * high, low, high); }
  double magnitude() const { return std::max(-low, high); }  // the largest absolute value
  bool is_point() const { return low == high; }
  bool is_bounded() const { return std::isfinite(low) && std::isfinite(high); }
  bool contains(Interval other) const { return low <= other.low && other.high <= high; }
  bool intersects(Interval other) const { return low <= other.high && other.low <= high; }
};

using IntervalBox = std::vector<Interval>;

inline constexpr double kMaxDouble = std::numeric_limits<double>::max();
// Bounds the absolute error of a result near underflow, without the slow subnormal numbers.
inline constexpr double kUnderflowBound = 0x1p-960;

inline Interval make_real_line() { return {-INFINITY, INFINITY}; }
inline Interval compute_hull(Interval a, Interval b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}
// Requires a.intersects(b).
inline Interval intersect(Interval a, Interval b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}

// Returns an upper bound on a + b.
inline double add_upward(double a, double b) {
  const double sum = std::max(a + b, -kMaxDouble);
  const bool is_exact = sum - a == b && sum - b == a;
  return is_exact ? sum : sum + 0x1p-52 * std::abs(sum);
}

inline Interval operator-(Interval a) { return {-a.high, -a.low}; }
inline Interval operator+(Interval a, Interval b) {
  return {-add_upward(-a.low, -b.low), add_upward(a.high, b.high)};
}
inline Interval operator-(Interval a, Interval b) { return a + -b; }

// Computes the four products of endpoints in vector lanes. 0 times an infinite endpoint is 0.
inline Interval operator*(Interval a, Interval b) {
  const __m256d x = _mm256_setr_pd(a.low, a.low, a.high, a.high);
  const __m256d y = _mm256_setr_pd(b.low, b.high, b.low, b.high);
  const __m256d zero = _mm256_setzero_pd();
  const __m256d is_nonzero =
      _mm256_and_pd(_mm256_cmp_pd(x, zero, _CMP_NEQ_OQ), _mm256_cmp_pd(y, zero, _CMP_NEQ_OQ));
  const __m256d product =
      _mm256_min_pd(_mm256_max_pd(x * y, _mm256_set1_pd(-kMaxDouble)), _mm256_set1_pd(kMaxDouble));
  const __m256d magnitude = _mm256_andnot_pd(_mm256_set1_pd(-0.0), product);
  const __m256d underflow_bound = _mm256_set1_pd(kUnderflowBound);
  const __m256d is_inexact =
      _mm256_or_pd(_mm256_cmp_pd(_mm256_fmsub_pd(x, y, product), zero, _CMP_NEQ_UQ),
                   _mm256_cmp_pd(magnitude, underflow_bound, _CMP_LT_OQ));
  const __m256d error = _mm256_and_pd(
      is_inexact, _mm256_fmadd_pd(magnitude, _mm256_set1_pd(0x1p-52), underflow_bound));
  const __m256d lows = _mm256_and_pd(is_nonzero, product - error);
  const __m256d highs = _mm256_and_pd(is_nonzero, product + error);
  Interval result(std::min(std::min(lows[0], lows[1]), std::min(lows[2], lows[3])),
                  std::max(std::max(highs[0], highs[1]), std::max(highs[2], highs[3])));
  // Underflow must not change the sign, since a square root or a quotient may follow.
  if (a.low >= 0 && b.low >= 0) result.low = std::max(result.low, 0.0);
  return result;
}

// Encloses the quotients for the nonzero elements of `b`; the real line if `b` is [0, 0].
Interval operator/(Interval a, Interval b);
Interval compute_abs(Interval a);
Interval compute_integer_power(Interval a, int exponent);

}  // namespace gradplay
