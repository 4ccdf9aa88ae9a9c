#include "analysis/algebra/polynomial_bounds.h"

namespace gradplay {
namespace {

constexpr size_t kMaxOperations = 1'000'000;  // factors and interval products; about 50 ms
constexpr size_t kBoxOverhead = 30;           // operations to create a box and its cache
// Subdivision rarely succeeds on an unbounded box unless it does so at once.
constexpr size_t kUnboundedWorkDivisor = 30;

double choose_split_point(Interval range) {
  if (range.is_bounded()) {
    const bool spans_decades = range.low > 0 && range.high > 100 * range.low;
    return spans_decades ? std::sqrt(range.low) * std::sqrt(range.high) : range.midpoint();
  }
  if (range.low < 0 && range.high > 0) return 0;
  return range.low >= 0 ? std::max(1.0, 4 * range.low) : std::min(-1.0, 4 * range.high);
}

}  // namespace

Interval enclose_function(Op op, Interval argument) {
  return apply_operation(op, {argument}, {}, {}).range;
}

Interval enclose_power(Interval base, double exponent) {
  return exponent == 1 ? base : apply_operation(Op::kPow, {base}, {exponent}, {}).range;
}

PolynomialBounds::PolynomialBounds(const Algebra& algebra, IntervalBox box)
    : algebra_(algebra), box_(std::move(box)) {
  box_.resize(algebra.input_count(), {0, 1});
}

Interval PolynomialBounds::enclose_atom(AtomIndex index) {
  const Atom& atom = algebra_[index];
  if (atom.op == Op::kVariable) return box_[index];
  if (std::ssize(atom_ranges_) <= index) atom_ranges_.resize(algebra_.atom_count());
  if (const std::optional<Interval> cached_range = atom_ranges_[index]) return *cached_range;
  Interval range = enclose(atom.argument);
  if (atom.op == kStepOp) {
    const bool is_true = range.low > 0 || (atom.has_null_ties && range.low == 0 && range.high > 0);
    range = Interval(is_true ? 1 : 0, range.high > 0 ? 1 : 0);
  } else if (atom.op != kGroupOp) {
    range = enclose_function(atom.op, range);
  }
  atom_ranges_[index] = range;
  return range;
}

Interval PolynomialBounds::enclose(const Factor& factor) {
  ++operation_count_;
  const auto [atom, exponent] = factor;
  // The exponential alone may overflow where its power does not.
  return algebra_[atom].op == Op::kExp
             ? enclose_function(Op::kExp, exponent * enclose(algebra_[atom].argument))
             : enclose_power(enclose_atom(atom), exponent);
}

Interval PolynomialBounds::enclose(const Monomial& monomial) {
  const auto enclose_product = [&](const Monomial& factors) {
    Interval product = 1;
    for (const Factor& factor : factors) product = product * enclose(factor);
    return product;
  };
  const Interval range = enclose_product(monomial);
  if (range.is_bounded() || monomial.size() < 2) return range;
  Monomial rest = monomial;
  const Interval ratio_range = extract_ratios(rest);
  const Interval other_range = ratio_range * enclose_product(rest);
  return range.intersects(other_range) ? intersect(range, other_range) : range;
}

Interval PolynomialBounds::enclose(const Polynomial& polynomial) {
  const auto is_step = [&](const Factor& factor) { return algebra_[factor.first].op == kStepOp; };
  // Terms that differ only in their steps are combined first, as in |x| = 2 x [x > 0] - x.
  std::map<Monomial, Interval> stepped_terms;
  for (const auto& [monomial, coefficient] : polynomial) {
    if (std::ranges::none_of(monomial, is_step)) continue;
    Monomial rest;
    Interval scale = coefficient;
    for (const Factor& factor : monomial) {
      if (is_step(factor)) {
        scale = scale * enclose(factor);
      } else {
        rest.push_back(factor);
      }
    }
    stepped_terms[rest] = stepped_terms[rest] + scale;
  }
  Interval sum = 0;
  for (const auto& [monomial, coefficient] : polynomial) {
    if (const auto term = stepped_terms.find(monomial); term != stepped_terms.end()) {
      term->second = term->second + coefficient;
    } else if (std::ranges::none_of(monomial, is_step)) {
      sum = sum + coefficient * enclose(monomial);
    }
  }
  for (const auto& [monomial, scale] : stepped_terms) sum = sum + scale * enclose(monomial);
  return sum;
}

Interval PolynomialBounds::extract_ratios(Monomial& monomial) {
  std::map<AtomIndex, double> exponents(monomial.begin(), monomial.end());
  Interval bound = 1;
  for (const auto& [group, initial_exponent] : monomial) {
    if (initial_exponent > 0 || algebra_[group].op != kGroupOp) continue;
    const Polynomial& content = algebra_[group].argument;
    const auto is_nonnegative = [&](const auto& term) {
      return term.second > 0 && enclose(term.first).low >= 0;
    };
    if (!std::ranges::all_of(content, is_nonnegative)) continue;
    for (const auto& [term, coefficient] : content) {
      double power = term.empty() ? 0 : -exponents[group];
      for (const auto& [atom, exponent] : term) power = std::min(power, exponents[atom] / exponent);
      // A remaining fractional power would need the sign of its atom.
      const auto leaves_defined_power = [&](const Factor& factor) {
        return is_integer(power * factor.second) || enclose_atom(factor.first).low >= 0;
      };
      if (power <= 0 || !std::ranges::all_of(term, leaves_defined_power)) continue;
      exponents[group] += power;
      for (const auto& [atom, exponent] : term) exponents[atom] -= power * exponent;
      bound = bound * Interval(-1, 1) * enclose_power(coefficient, -power);
    }
  }
  std::erase_if(exponents, [](const auto& entry) { return entry.second == 0; });
  monomial.assign(exponents.begin(), exponents.end());
  return bound;
}

// An affine function of one sign can be 0 only on the boundary.
bool PolynomialBounds::is_nonzero_inside(const Polynomial& polynomial) {
  const Interval range = enclose(polynomial);
  if (!range.contains(0)) return true;
  if (range.is_point() || (range.low < 0 && range.high > 0)) return false;
  const auto is_exponential = [&](const auto& term) {
    return term.second > 0 && std::ranges::all_of(term.first, [&](const Factor& factor) {
             return algebra_[factor.first].op == Op::kExp;
           });
  };
  return algebra_.is_affine(polynomial) || std::ranges::all_of(polynomial, is_exponential);
}

bool PolynomialBounds::is_regular_atom(AtomIndex index) {
  const Atom& atom = algebra_[index];
  if (!is_regular(atom.argument)) return false;
  if (atom.op == Op::kVariable || atom.op == kGroupOp || atom.op == kStepOp) return true;
  const Interval range = enclose(atom.argument);
  if (atom.op == Op::kLog) return range.low >= 0 && is_nonzero_inside(atom.argument);
  return apply_operation(atom.op, {range}, {}, {}).is_continuous();
}

bool PolynomialBounds::is_regular(const Polynomial& polynomial) {
  for (const auto& [monomial, coefficient] : polynomial) {
    for (const auto& [atom, exponent] : monomial) {
      // A function of the draws alone is a constant for each outcome.
      if ((algebra_[atom].input_kinds & Atom::kAction) == 0) continue;
      if (!regular_atoms_.contains(atom)) regular_atoms_.emplace(atom, is_regular_atom(atom));
      if (!regular_atoms_.at(atom)) return false;
      if (!is_integer(exponent) && enclose_atom(atom).low < 0) return false;
      const Polynomial base =
          algebra_[atom].op == kGroupOp ? algebra_[atom].argument : make_atom_power(atom, 1);
      if (exponent < 0 && !is_nonzero_inside(base)) return false;
    }
  }
  return true;
}

std::vector<IntervalBox> find_unproved_boxes(const Algebra& algebra,
                                             const Subdivision& subdivision) {
  std::vector<AtomIndex> inputs = algebra.collect_atoms(subdivision.polynomials);
  std::erase_if(inputs, [&](AtomIndex atom) {
    return atom >= std::ssize(subdivision.box) || subdivision.box[atom].is_point();
  });
  const bool is_bounded = std::ranges::all_of(
      inputs, [&](AtomIndex input) { return subdivision.box[input].is_bounded(); });
  const size_t max_operations = kMaxOperations / (is_bounded ? 1 : kUnboundedWorkDivisor);

  // The order is breadth-first, so the boxes that remain surround any counterexample.
  std::deque<std::pair<IntervalBox, size_t>> queue = {{subdivision.box, 0}};
  for (size_t operation_count = 0; !queue.empty() && operation_count < max_operations;) {
    auto& [box, depth] = queue.front();
    PolynomialBounds bounds(algebra, box);
    if (!subdivision.holds(bounds)) {
      if (inputs.empty()) break;
      const AtomIndex input = inputs[depth % inputs.size()];
      const Interval range = box[input];
      const double split_point = choose_split_point(range);
      if (!(range.low < split_point && split_point < range.high)) break;
      for (const Interval part : {Interval(range.low, split_point), {split_point, range.high}}) {
        queue.emplace_back(box, depth + 1).first[input] = part;
      }
    }
    operation_count += bounds.operation_count() + subdivision.test_cost + kBoxOverhead +
                       algebra.atom_count() / kBoxOverhead + box.size();
    queue.pop_front();
  }
  std::vector<IntervalBox> boxes;
  for (auto& [box, depth] : queue) boxes.push_back(std::move(box));
  return boxes;
}

}  // namespace gradplay
