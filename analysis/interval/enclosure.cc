#include "analysis/interval/enclosure.h"

#include <numbers>

namespace gradplay {
namespace {

constexpr double kLibraryError = 0x1p-49;  // relative; twice the assumed 4 units in the last place
constexpr double kMaxIntegerExponent = 1 << 30;  // fits in an int
constexpr uint8_t kNanFlags = Enclosure::kUndefined | Enclosure::kEmpty;

using UnaryFunction = double (*)(double);

uint8_t set_flag_if(bool condition, Enclosure::Flag flag) { return condition ? flag : 0; }
Enclosure make_empty_enclosure() { return {make_real_line(), kNanFlags}; }
Interval enclose_pi() { return {std::numbers::pi, std::nextafter(std::numbers::pi, 4.0)}; }

Interval enclose_library_result(double value) {
  value = std::clamp(value, -kMaxDouble, kMaxDouble);
  const double error = kLibraryError * std::abs(value) + kUnderflowBound;
  return {value - error, value + error};
}

// The results 0 and 1 at the arguments 0 and 1, such as sin(0), exp(0) and log(1), are exact.
Interval enclose_value(UnaryFunction function, double argument) {
  const double value = function(argument);
  const bool is_exact = (argument == 0 || argument == 1) && (value == 0 || value == 1);
  return is_exact ? value : enclose_library_result(value);
}

Interval enclose_monotone(UnaryFunction function, Interval a,
                          Interval codomain = make_real_line()) {
  Interval result = enclose_value(function, a.low);
  if (!a.is_point()) result = compute_hull(result, enclose_value(function, a.high));
  return intersect(result, codomain);
}

// `endpoint_flag` describes the monotone `function` at the finite endpoints of `domain`.
Enclosure enclose_on_domain(UnaryFunction function, Interval a, Interval domain,
                            Enclosure::Flag endpoint_flag) {
  if (!a.intersects(domain)) return make_empty_enclosure();
  const bool meets_endpoint =
      a.low <= domain.low || (std::isfinite(domain.high) && a.high >= domain.high);
  return {enclose_monotone(function, intersect(a, domain)),
          static_cast<uint8_t>(set_flag_if(meets_endpoint, endpoint_flag) |
                               set_flag_if(!domain.contains(a), Enclosure::kUndefined))};
}

bool contains_integer(Interval a) { return std::ceil(a.low) <= a.high; }

// `function` is sin or cos, and has a maximum at `phase` times pi.
Interval enclose_sinusoid(UnaryFunction function, Interval a, double phase) {
  const Interval turns = (a / enclose_pi() - phase) * 0.5;
  const bool has_maximum = contains_integer(turns);
  const bool has_minimum = contains_integer(turns - 0.5);
  if (has_maximum && has_minimum) return {-1, 1};
  const Interval ends = enclose_monotone(function, a, {-1, 1});
  return {has_minimum ? -1 : ends.low, has_maximum ? 1 : ends.high};
}

// `function` must be monotone in each argument while the other is fixed.
Interval enclose_corners(double (*function)(double, double), Interval a, Interval b) {
  Interval result = enclose_library_result(function(a.low, b.low));
  const auto add_corner = [&](double x, double y) {
    result = compute_hull(result, enclose_library_result(function(x, y)));
  };
  if (!a.is_point()) add_corner(a.high, b.low);
  if (!b.is_point()) add_corner(a.low, b.high);
  if (!a.is_point() && !b.is_point()) add_corner(a.high, b.high);
  return result;
}

Enclosure enclose_power(Interval base, Interval exponent) {
  if (exponent.is_point() && contains_integer(exponent) &&
      exponent.magnitude() <= kMaxIntegerExponent) {
    return {compute_integer_power(base, static_cast<int>(exponent.low)),
            set_flag_if(exponent.low < 0 && base.contains(0), Enclosure::kUndefined)};
  }
  if (base.low < 0 && contains_integer(exponent)) return {make_real_line(), Enclosure::kUndefined};
  if (base.high < 0) return make_empty_enclosure();
  const bool is_undefined = base.low < 0 || (base.low == 0 && exponent.low <= 0);
  const Interval nonnegative_base(base.low > 0 ? base.low : 0.0, std::abs(base.high));
  return {
      intersect(enclose_corners(std::pow, nonnegative_base, exponent), {0, INFINITY}),
      is_undefined ? uint8_t{Enclosure::kUndefined} : set_flag_if(base.low == 0, Enclosure::kKink)};
}

Enclosure enclose_comparison(Op op, const Enclosure& a, const Enclosure& b) {
  if (a.is_empty() || b.is_empty()) return {0};
  const Interval x = a.range;
  const Interval y = b.range;
  bool can_be_true = x.intersects(y);
  bool can_be_false = !(x.is_point() && x == y);
  if (op != Op::kEqual) {
    can_be_true = op == Op::kLess ? x.low < y.high : x.low <= y.high;
    can_be_false = op == Op::kLess ? x.high >= y.low : x.high > y.low;
  } else if (&a == &b) {  // the test for NaN
    return a.is_defined() ? Enclosure{1} : Enclosure{{0, 1}, Enclosure::kJump};
  }
  can_be_false |= !a.is_defined() || !b.is_defined();
  if (can_be_true && can_be_false) return {{0, 1}, Enclosure::kJump};
  return {can_be_true ? 1.0 : 0.0, set_flag_if(x.intersects(y), Enclosure::kKink)};
}

Enclosure enclose_selection(const Enclosure& condition, const Enclosure& a, const Enclosure& b) {
  const auto select = [&](const Enclosure& branch) {
    return Enclosure{branch.range,
                     static_cast<uint8_t>(branch.flags | (condition.flags & Enclosure::kKink))};
  };
  if (condition.is_empty() || !condition.range.contains(0)) return select(a);  // NaN selects `a`
  if (condition.range.is_point() && condition.is_defined()) return select(b);
  if (a.is_empty() && b.is_empty()) return a;
  const Interval range =
      a.is_empty() ? b.range : (b.is_empty() ? a.range : compute_hull(a.range, b.range));
  return {range,
          static_cast<uint8_t>(((a.flags | b.flags) & ~Enclosure::kEmpty) | Enclosure::kJump)};
}

Enclosure enclose_blend(const Enclosure& weight, const Enclosure& a, const Enclosure& b) {
  if (weight.is_smooth() && weight.range == Interval(1)) return a;
  if (weight.is_smooth() && weight.range == Interval(0)) return b;
  const auto blend = [&](Interval w) { return w * a.range + (Interval(1) - w) * b.range; };
  const auto flags = static_cast<uint8_t>((weight.flags | a.flags | b.flags) & ~Enclosure::kEmpty);
  if (!weight.range.is_bounded()) return {make_real_line(), flags};
  if (a.is_empty() || b.is_empty()) return {a.is_empty() ? b.range : a.range, flags};
  return {compute_hull(blend(weight.range.low), blend(weight.range.high)), flags};
}

// Returns the enclosure of an operation that propagates NaN, without the flags of its operands.
Enclosure enclose_arithmetic(Op op, Interval a, Interval b) {
  const Interval nonnegative(0, INFINITY);
  switch (op) {
    case Op::kNeg:
      return {-a};
    case Op::kAdd:
      return {a + b};
    case Op::kSub:
      return {a - b};
    case Op::kMul:
      return {a * b};
    case Op::kDiv:
      return {a / b, set_flag_if(b.contains(0), Enclosure::kUndefined)};
    case Op::kPow:
      return enclose_power(a, b);
    case Op::kAbs:
      return {compute_abs(a), set_flag_if(a.contains(0), Enclosure::kKink)};
    case Op::kMax:
      return {{std::max(a.low, b.low), std::max(a.high, b.high)},
              set_flag_if(a.intersects(b), Enclosure::kKink)};
    case Op::kMin:
      return {{std::min(a.low, b.low), std::min(a.high, b.high)},
              set_flag_if(a.intersects(b), Enclosure::kKink)};
    case Op::kFloor: {
      const Interval range(std::floor(a.low), std::floor(a.high));
      return {range, set_flag_if(contains_integer(a),
                                 range.is_point() ? Enclosure::kKink : Enclosure::kJump)};
    }
    case Op::kSqrt: {
      Enclosure result = enclose_on_domain(std::sqrt, a, nonnegative, Enclosure::kKink);
      result.range = intersect(result.range, nonnegative);
      return result;
    }
    case Op::kLog:
      return enclose_on_domain(std::log, a, nonnegative, Enclosure::kUndefined);
    case Op::kLog1p:
      return enclose_on_domain(std::log1p, a, {-1, INFINITY}, Enclosure::kUndefined);
    case Op::kAsin:
      return enclose_on_domain(std::asin, a, {-1, 1}, Enclosure::kKink);
    case Op::kAcos:
      return enclose_on_domain(std::acos, a, {-1, 1}, Enclosure::kKink);
    case Op::kExp:
      return {enclose_monotone(std::exp, a, nonnegative)};
    case Op::kExpm1:
      return {enclose_monotone(std::expm1, a, {-1, INFINITY})};
    case Op::kAtan:
      return {enclose_monotone(std::atan, a)};
    case Op::kSinh:
      return {enclose_monotone(std::sinh, a)};
    case Op::kCosh:
      return {enclose_monotone(std::cosh, compute_abs(a), {1, INFINITY})};
    case Op::kTanh:
      return {enclose_monotone(std::tanh, a, {-1, 1})};
    case Op::kErf:
      return {enclose_monotone(std::erf, a, {-1, 1})};
    case Op::kSin:
      return {enclose_sinusoid(std::sin, a, 0.5)};
    case Op::kCos:
      return {enclose_sinusoid(std::cos, a, 0)};
    case Op::kTan:
      if (contains_integer(a / enclose_pi() - 0.5)) {
        return {make_real_line(), Enclosure::kUndefined};
      }
      return {enclose_monotone(std::tan, a)};
    case Op::kAtan2:
      if (a.contains(0) && b.low <= 0) return {enclose_pi() * Interval(-1, 1), Enclosure::kJump};
      return {enclose_corners(std::atan2, a, b)};
    case Op::kUniform:
      return {{0, 1}, Enclosure::kJump};
    default:
      return {a};  // an identity operation
  }
}

}  // namespace

Enclosure apply_operation(Op op, const Enclosure& a, const Enclosure& b, const Enclosure& c) {
  if (op == kBlendOp) return enclose_blend(a, b, c);
  if (op == Op::kWhere) return enclose_selection(a, b, c);
  if (op >= Op::kLess && op <= Op::kEqual) return enclose_comparison(op, a, b);
  if (a.is_empty() || b.is_empty()) return make_empty_enclosure();
  Enclosure result = enclose_arithmetic(op, a.range, b.range);
  result.flags |= a.flags | b.flags;
  return result;
}

}  // namespace gradplay
