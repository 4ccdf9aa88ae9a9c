#include "analysis/algebra/draw_moments.h"

#include <numbers>

namespace gradplay {
namespace {

constexpr TailBound kUnknownTail = {INFINITY, INFINITY};
constexpr double kPiTolerance = 1e-14;  // `pi` in a formula is the nearest double

bool depends_on_draws(const Atom& atom) { return (atom.input_kinds & Atom::kDraw) != 0; }

// Returns the values at u = 0 and u = 1 of a `polynomial` that is affine in one draw u.
std::optional<std::pair<double, double>> get_affine_endpoints(const Algebra& algebra,
                                                              const Polynomial& polynomial) {
  const double offset = polynomial.contains({}) ? polynomial.at({}) : 0;
  if (polynomial.size() != (offset == 0 ? 1 : 2) || !algebra.is_affine(polynomial) ||
      algebra.get_input_kinds(polynomial) != Atom::kDraw) {
    return std::nullopt;
  }
  return std::pair(offset, offset + polynomial.rbegin()->second);
}

bool is_unit_range(std::pair<double, double> ends) {
  return ends.first + ends.second == 1 && ends.first * ends.second == 0;
}

// Returns whether `atom` is log(u), or the group -log(u), where u is uniform on (0, 1).
bool is_log_of_draw(const Algebra& algebra, const Atom& atom) {
  if (atom.op == kGroupOp && atom.argument.size() == 1) {
    const auto& [monomial, coefficient] = *atom.argument.begin();
    return coefficient == -1 && monomial.size() == 1 && monomial[0].second == 1 &&
           algebra[monomial[0].first].op == Op::kLog &&
           is_log_of_draw(algebra, algebra[monomial[0].first]);
  }
  const auto ends = get_affine_endpoints(algebra, atom.argument);
  return atom.op == Op::kLog && ends && is_unit_range(*ends);
}

bool is_multiple_of_pi(double value) {
  return std::abs(std::remainder(value / std::numbers::pi, 1)) <= kPiTolerance;
}

std::optional<double> compute_moment(const Algebra& algebra, const Factor& factor) {
  const auto [index, k] = factor;
  const Atom& atom = algebra[index];
  if (k <= -1) return std::nullopt;
  if (atom.op == Op::kVariable) return 1 / (k + 1);
  if (is_log_of_draw(algebra, atom)) {
    return std::tgamma(k + 1) * (atom.op == Op::kLog ? std::pow(-1, k) : 1);
  }
  const auto ends = get_affine_endpoints(algebra, atom.argument);
  if (!ends) return std::nullopt;
  const auto [start, end] = *ends;
  if (atom.op == kStepOp) return std::clamp(std::max(start, end) / std::abs(end - start), 0.0, 1.0);
  if (atom.op == kGroupOp && std::min(start, end) >= 0) {
    return (std::pow(end, k + 1) - std::pow(start, k + 1)) / ((k + 1) * (end - start));
  }
  if (atom.op == Op::kCos && is_integer(k) && is_multiple_of_pi(start) && is_multiple_of_pi(end)) {
    return is_integer(k / 2)
               ? std::tgamma(k + 1) / std::pow(std::tgamma(k / 2 + 1), 2) / std::exp2(k)
               : 0;
  }
  return std::nullopt;
}

size_t count_factors_with_input(const Algebra& algebra, const Monomial& monomial, AtomIndex input) {
  return std::ranges::count_if(monomial, [&](const Factor& factor) {
    return std::ranges::binary_search(algebra[factor.first].inputs, input);
  });
}

// Returns whether `factor` is a function of one draw that no other factor of `monomial` contains.
bool is_independent(const Algebra& algebra, const Factor& factor, const Monomial& monomial) {
  const Atom& atom = algebra[factor.first];
  return atom.input_kinds == Atom::kDraw && atom.inputs.size() == 1 &&
         count_factors_with_input(algebra, monomial, atom.inputs[0]) == 1;
}

}  // namespace

Polynomial integrate_draws(Algebra& algebra, const Polynomial& polynomial) {
  if ((algebra.get_input_kinds(polynomial) & Atom::kDraw) == 0) return polynomial;
  Polynomial expectation;
  for (const auto& [monomial, coefficient] : algebra.expand(polynomial)) {
    Monomial rest;
    double scale = coefficient;
    for (const Factor& factor : monomial) {
      const std::optional<double> moment = is_independent(algebra, factor, monomial)
                                               ? compute_moment(algebra, factor)
                                               : std::nullopt;
      scale *= moment.value_or(1);
      if (!moment) rest.push_back(factor);
    }
    expectation = algebra.add(std::move(expectation), {{rest, 1}}, scale);
  }
  return expectation;
}

// Recognises the functions of one draw whose largest pole has a known order.
double TailAnalyzer::find_pole_order(const Factor& factor) {
  const auto [index, exponent] = factor;
  const Atom& atom = algebra_[index];
  if (atom.op == Op::kVariable || is_log_of_draw(algebra_, atom)) {
    return depends_on_draws(atom) ? std::max(-exponent, 0.0) : 0;
  }
  const auto ends = get_affine_endpoints(algebra_, atom.argument);
  if (!ends) return 0;
  const auto [low, high] = std::minmax(ends->first, ends->second);
  if (atom.op == kGroupOp) return low <= 0 && high >= 0 ? std::max(-exponent, 0.0) : 0;
  // The zeros of cos, and so the poles of tan, are the odd multiples of pi / 2.
  const bool has_cosine_zero = std::ceil(low / std::numbers::pi - 0.5 - kPiTolerance) <=
                               high / std::numbers::pi - 0.5 + kPiTolerance;
  const double order = atom.op == Op::kTan ? exponent : (atom.op == Op::kCos ? -exponent : 0);
  return has_cosine_zero ? std::max(order, 0.0) : 0;
}

TailBound TailAnalyzer::bound_factor(const Factor& factor) {
  const auto [index, exponent] = factor;
  const Atom& atom = algebra_[index];
  const std::optional<GrowthRate> rate = growth_.compute_rate(factor);
  if (!depends_on_draws(atom)) {
    return rate && rate->coefficient.is_bounded() ? TailBound() : kUnknownTail;
  }
  if (const double order = find_pole_order(factor); order > 0) return {order, INFINITY};
  if (rate && rate->compare() == 0 && bounds_.enclose(factor).is_bounded()) return {};
  if (is_log_of_draw(algebra_, atom)) return {0, 2 * exponent};
  if (atom.op == kGroupOp && exponent > 0) {
    const TailBound content = compute_upper_bound(atom.argument);
    return {exponent * content.pole_order, exponent * content.gaussian_degree};
  }
  if (exponent < 0 && atom.op != Op::kExp) return kUnknownTail;
  const std::optional<GrowthRate> argument_rate = growth_.compute_rate(atom.argument);
  if (!argument_rate || argument_rate->compare() > 0) return kUnknownTail;
  const TailBound argument = compute_upper_bound(atom.argument);
  if (atom.op == Op::kFloor) {
    return {exponent * argument.pole_order, exponent * argument.gaussian_degree};
  }
  if (atom.op == Op::kSin || atom.op == Op::kTanh) return argument;  // |f(a)| <= |a|
  const bool is_exponential = atom.op == Op::kExp || atom.op == Op::kSinh || atom.op == Op::kCosh;
  if (!is_exponential || argument.gaussian_degree >= 2) return kUnknownTail;
  return {0, argument.gaussian_degree == 0 ? 0 : INFINITY};
}

// Orders add over a product by Hölder's inequality; that of an independent factor does not.
TailBound TailAnalyzer::compute_upper_bound(const Polynomial& polynomial) {
  TailBound result;
  for (const auto& [monomial, coefficient] : polynomial) {
    Monomial rest = monomial;
    bounds_.extract_ratios(rest);
    TailBound product;
    for (const Factor& factor : rest) {
      if (!factor_bounds_.contains(factor)) factor_bounds_.emplace(factor, bound_factor(factor));
      const TailBound bound = factor_bounds_.at(factor);
      product.gaussian_degree += bound.gaussian_degree;
      if (is_independent(algebra_, factor, rest)) {
        result.pole_order = std::max(result.pole_order, bound.pole_order);
      } else {
        product.pole_order += bound.pole_order;
      }
    }
    result.pole_order = std::max(result.pole_order, product.pole_order);
    result.gaussian_degree = std::max(result.gaussian_degree, product.gaussian_degree);
  }
  return result;
}

// A pole cannot cancel if its draw occurs nowhere else.
double TailAnalyzer::find_attained_pole_order(const Polynomial& polynomial) {
  double max_order = 0;
  for (const auto& [monomial, coefficient] : polynomial) {
    if (bounds_.enclose(monomial) == Interval(0)) continue;
    for (const Factor& factor : monomial) {
      const double order = find_pole_order(factor);
      if (order <= max_order || !is_independent(algebra_, factor, monomial)) continue;
      const AtomIndex draw = algebra_[factor.first].inputs[0];
      const auto term_count = std::ranges::count_if(polynomial, [&](const auto& term) {
        return count_factors_with_input(algebra_, term.first, draw) > 0;
      });
      if (term_count == 1) max_order = order;
    }
  }
  return max_order;
}

}  // namespace gradplay
