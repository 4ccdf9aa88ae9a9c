#include "analysis/algebra/algebra.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "formula/ir/ops.h"

namespace gradplay {
namespace {

// Relative. A coefficient is a product or sum of a few rounded constants, such as 3 * 0.1.
constexpr double kCancellationTolerance = 2e-14;
constexpr int kKeyBits = 44;  // the bits of a coefficient that identify an atom; about 13 digits
constexpr size_t kMaxWork = 500'000;  // operations on terms and factors; about 0.1 s

bool cancels(double a, double b) { return std::abs(a + b) <= kCancellationTolerance * std::abs(a); }

// Removes the rounding error of a sum or product of fractions, such as 1/3 + 2/3.
double snap_exponent(double exponent) {
  const double nearest = std::round(exponent);
  return std::abs(exponent - nearest) <= kCancellationTolerance ? nearest : exponent;
}

std::pair<Op, Polynomial> make_key(Op op, Polynomial argument) {
  for (auto& [monomial, coefficient] : argument) {
    int exponent = 0;
    const double mantissa = std::round(std::ldexp(std::frexp(coefficient, &exponent), kKeyBits));
    coefficient = std::ldexp(mantissa, exponent - kKeyBits);
  }
  return {op, std::move(argument)};
}

bool is_even(Op op) { return op == Op::kCos || op == Op::kCosh; }
bool is_odd(Op op) {
  return op == Op::kSin || op == Op::kTan || op == Op::kSinh || op == Op::kTanh ||
         op == Op::kAsin || op == Op::kAtan || op == Op::kErf;
}

}  // namespace

Polynomial make_constant_polynomial(double value) {
  if (!std::isfinite(value)) throw AlgebraError("a constant is not finite");
  return value == 0 ? Polynomial() : Polynomial{{Monomial(), value}};
}

Polynomial make_atom_power(AtomIndex atom, double exponent, double coefficient) {
  return {{Monomial{Factor(atom, exponent)}, coefficient}};
}

std::optional<double> get_constant_value(const Polynomial& polynomial) {
  if (polynomial.empty()) return 0;
  const auto& [monomial, coefficient] = *polynomial.rbegin();
  return monomial.empty() ? std::optional(coefficient) : std::nullopt;
}

Polynomial Algebra::add_input(Atom::Input kind) {
  const auto index = static_cast<AtomIndex>(input_count_++);
  atoms_.push_back({.input_kinds = kind, .inputs = {index}});
  return make_atom_power(index, 1);
}

uint8_t Algebra::get_input_kinds(const Monomial& monomial) const {
  uint8_t kinds = 0;
  for (const auto& [atom, exponent] : monomial) kinds |= atoms_[atom].input_kinds;
  return kinds;
}

uint8_t Algebra::get_input_kinds(const Polynomial& polynomial) const {
  uint8_t kinds = 0;
  for (const auto& [monomial, coefficient] : polynomial) kinds |= get_input_kinds(monomial);
  return kinds;
}

std::vector<AtomIndex> Algebra::collect_atoms(std::span<const Polynomial> polynomials) const {
  std::set<AtomIndex, std::greater<>> atoms;
  const auto visit = [&](const Polynomial& polynomial) {
    for (const auto& [monomial, coefficient] : polynomial) {
      for (const auto& [atom, exponent] : monomial) atoms.insert(atom);
    }
  };
  std::ranges::for_each(polynomials, visit);
  // An argument's atoms are inserted after the current position.
  for (const AtomIndex atom : atoms) visit(atoms_[atom].argument);
  return {atoms.rbegin(), atoms.rend()};
}

bool Algebra::is_affine(const Polynomial& polynomial) const {
  return std::ranges::all_of(polynomial, [&](const auto& term) {
    const Monomial& monomial = term.first;
    return monomial.empty() || (monomial.size() == 1 && monomial[0].second == 1 &&
                                atoms_[monomial[0].first].op == Op::kVariable);
  });
}

std::optional<Polynomial> Algebra::get_affine_form(AtomIndex atom) const {
  if (atoms_[atom].op == Op::kVariable) return make_atom_power(atom, 1);
  const bool is_affine_group = atoms_[atom].op == kGroupOp && is_affine(atoms_[atom].argument);
  return is_affine_group ? std::optional(atoms_[atom].argument) : std::nullopt;
}

void Algebra::add_term(Polynomial& sum, Monomial monomial, double coefficient) {
  work_ += 1 + monomial.size() / 4;
  if (work_ > kMaxWork) throw AlgebraError("the work limit is reached");
  if (!std::isnormal(coefficient)) throw AlgebraError("a coefficient is out of range");
  if (monomial.size() == 1 && monomial[0].second == 1 && atoms_[monomial[0].first].op == kGroupOp) {
    sum = add(std::move(sum), atoms_[monomial[0].first].argument, coefficient);
    return;
  }
  const auto [term, is_new] = sum.try_emplace(std::move(monomial), coefficient);
  if (is_new) return;
  if (cancels(term->second, coefficient)) {
    sum.erase(term);
  } else {
    term->second += coefficient;
  }
}

Polynomial Algebra::add(Polynomial a, const Polynomial& b, double b_scale) {
  if (b_scale == 0) return a;
  for (const auto& [monomial, coefficient] : b) add_term(a, monomial, b_scale * coefficient);
  return a;
}

Polynomial Algebra::distribute(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [a_monomial, a_coefficient] : a) {
    for (const auto& [b_monomial, b_coefficient] : b) {
      Monomial monomial = a_monomial;
      for (const auto& [atom, exponent] : b_monomial) {
        const auto factor = std::ranges::lower_bound(monomial, atom, {}, &Factor::first);
        if (factor == monomial.end() || factor->first != atom) {
          monomial.emplace(factor, atom, exponent);
        } else if (atoms_[atom].op != kStepOp) {
          factor->second = snap_exponent(factor->second + exponent);
          if (factor->second == 0) monomial.erase(factor);
        }
      }
      add_term(product, std::move(monomial), a_coefficient * b_coefficient);
    }
  }
  return product;
}

Polynomial Algebra::multiply(const Polynomial& a, const Polynomial& b) {
  const auto is_piecewise_constant = [&](const Polynomial& polynomial) {
    return std::ranges::all_of(polynomial, [&](const auto& term) {
      return std::ranges::all_of(
          term.first, [&](const Factor& factor) { return atoms_[factor.first].op == kStepOp; });
    });
  };
  if (is_piecewise_constant(a) || is_piecewise_constant(b)) return distribute(a, b);
  const auto make_factor = [&](const Polynomial& polynomial) {
    return polynomial.size() > 1 ? make_group_power(polynomial, 1) : polynomial;
  };
  const Polynomial a_factor = make_factor(a);
  return distribute(a_factor, make_factor(b));
}

Polynomial Algebra::make_group_power(const Polynomial& content, double exponent) {
  double unit = std::abs(content.begin()->second);
  if (is_integer(exponent) && indices_.contains(make_key(kGroupOp, scale(content, -1 / unit)))) {
    unit = -unit;
  }
  return make_atom_power(intern(kGroupOp, scale(content, 1 / unit)), exponent,
                         std::pow(unit, exponent));
}

Polynomial Algebra::power(const Polynomial& base, double exponent) {
  if (const std::optional<double> value = get_constant_value(base); value || exponent == 0) {
    return make_constant_polynomial(std::pow(value.value_or(1), exponent));
  }
  if (exponent == 1) return base;
  auto [monomial, coefficient] = std::pair<Monomial, double>(*base.begin());
  // A fractional power distributes over factors that are not negative. At most one factor's sign
  // follows from that of the product, and only if its exponent is odd.
  int signed_count = 0;
  bool has_step = false;
  for (const auto& [atom, atom_exponent] : monomial) {
    has_step |= atoms_[atom].op == kStepOp;
    if (is_integer(atom_exponent) && atoms_[atom].op != Op::kExp) {
      signed_count += is_integer(atom_exponent / 2) ? 2 : 1;
    }
  }
  const bool distributes = base.size() == 1 && !(has_step && exponent < 0) &&
                           (is_integer(exponent) || (coefficient > 0 && signed_count <= 1));
  if (!distributes) return scale(make_group_power(base, exponent), 1);
  for (auto& [atom, atom_exponent] : monomial) {
    if (atoms_[atom].op != kStepOp) atom_exponent = snap_exponent(atom_exponent * exponent);
  }
  std::erase_if(monomial, [](const Factor& factor) { return factor.second == 0; });
  Polynomial result;
  add_term(result, std::move(monomial), std::pow(coefficient, exponent));
  return result;
}

AtomIndex Algebra::intern(Op op, const Polynomial& argument) {
  const auto [entry, is_new] =
      indices_.try_emplace(make_key(op, argument), static_cast<AtomIndex>(atoms_.size()));
  if (!is_new) return entry->second;
  Atom atom{op, argument, get_input_kinds(argument)};
  std::set<AtomIndex> inputs;
  for (const auto& [monomial, coefficient] : argument) {
    for (const auto& [factor_atom, exponent] : monomial) {
      inputs.insert(atoms_[factor_atom].inputs.begin(), atoms_[factor_atom].inputs.end());
      atom.is_piecewise |= atoms_[factor_atom].is_piecewise;
      work_ += atoms_[factor_atom].inputs.size() / 4;
    }
  }
  atom.inputs.assign(inputs.begin(), inputs.end());
  atom.has_null_ties = !atom.is_piecewise && atom.input_kinds != Atom::kRound;
  atom.is_piecewise |= op == kStepOp || op == Op::kFloor;
  atoms_.push_back(std::move(atom));
  return entry->second;
}

Polynomial Algebra::make_step(const Polynomial& argument) {
  const double unit = argument.rbegin()->second;
  const AtomIndex step = intern(kStepOp, scale(argument, 1 / std::abs(unit)));
  if (unit > 0 || !atoms_[step].has_null_ties) return make_atom_power(step, 1);
  return add(make_constant_polynomial(1), make_step(scale(argument, -1)), -1);
}

// Writes exp(a m + b k) as exp(m)^a exp(k)^b, so that products of exponentials combine.
Polynomial Algebra::make_exponential(const Polynomial& argument) {
  Polynomial product = make_constant_polynomial(1);
  for (const auto& [monomial, coefficient] : argument) {
    product =
        monomial.empty()
            ? Polynomial{{Monomial(), std::exp(coefficient)}}
            : distribute(product, make_atom_power(intern(Op::kExp, {{monomial, 1}}), coefficient));
  }
  return product;
}

Polynomial Algebra::apply(Op op, const Polynomial& argument) {
  if (op == kGroupOp) return argument;
  if (const std::optional<double> value = get_constant_value(argument)) {
    return make_constant_polynomial(
        op == kStepOp ? *value > 0 : evaluate_constant(apply_elementwise(op, {*value})).values[0]);
  }
  if (op == kStepOp) return make_step(argument);
  if (op == Op::kExp) return make_exponential(argument);
  if (argument.rbegin()->second < 0 && (is_even(op) || is_odd(op))) {
    return make_atom_power(intern(op, scale(argument, -1)), 1, is_even(op) ? 1 : -1);
  }
  return make_atom_power(intern(op, argument), 1);
}

}  // namespace gradplay
