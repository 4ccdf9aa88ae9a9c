// The members of Algebra that rewrite whole polynomials: substitution and expansion.
#include <algorithm>
#include <cmath>

#include "analysis/algebra/algebra.h"

namespace gradplay {
namespace {

constexpr size_t kScansPerOperation = 16;  // reading a term is this much cheaper than adding one

}  // namespace

Polynomial Algebra::substitute(const Polynomial& polynomial, Substitution substitution) {
  return substitute_cached(polynomial, substitution);
}

Polynomial Algebra::substitute_cached(const Polynomial& polynomial, Substitution& images) {
  Polynomial sum;
  for (const auto& [monomial, coefficient] : polynomial) {
    Polynomial product = make_constant_polynomial(coefficient);
    for (const auto& [atom, exponent] : monomial) {
      if (!images.contains(atom)) {
        const Atom& source = atoms_[atom];
        images.emplace(atom, source.op == Op::kVariable
                                 ? make_atom_power(atom, 1)
                                 : apply(source.op, substitute_cached(source.argument, images)));
      }
      product = multiply(product, power(images.at(atom), exponent));
    }
    sum = add(std::move(sum), product);
  }
  return sum;
}

// Visits the groups in descending order, since multiplying one out adds only smaller atoms.
Monomial Algebra::expand_groups(std::span<Polynomial> polynomials, bool clears_denominators) {
  std::vector<AtomIndex> groups = collect_atoms(polynomials);
  std::erase_if(groups, [&](AtomIndex atom) {
    return atoms_[atom].op != kGroupOp ||
           (!clears_denominators && atoms_[atom].argument.size() == 1);
  });
  Monomial denominator;
  for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
    const auto get_exponent = [&](const Monomial& monomial) {
      const auto factor = std::ranges::find(monomial, *group, &Factor::first);
      return factor == monomial.end() ? 0 : factor->second;
    };
    double shift = 0;
    for (const Polynomial& polynomial : polynomials) {
      for (const auto& [monomial, coefficient] : polynomial) {
        if (clears_denominators) shift = std::max(shift, -std::floor(get_exponent(monomial)));
      }
      work_ += polynomial.size() / kScansPerOperation;
    }
    if (shift > 0) denominator.emplace(denominator.begin(), *group, shift);
    std::vector<Polynomial> content_powers = {make_constant_polynomial(1)};
    for (Polynomial& polynomial : polynomials) {
      Polynomial products;
      std::erase_if(polynomial, [&](const auto& term) {
        const double exponent = get_exponent(term.first);
        const double integer_part = std::floor(exponent) + shift;
        if (integer_part <= 0 && shift == 0) return false;
        while (static_cast<double>(content_powers.size()) <= integer_part) {
          content_powers.push_back(distribute(content_powers.back(), atoms_[*group].argument));
        }
        Monomial rest = term.first;
        for (auto& [atom, rest_exponent] : rest) {
          if (atom == *group) rest_exponent -= std::floor(exponent);
        }
        std::erase_if(rest, [](const Factor& factor) { return factor.second == 0; });
        products = add(
            std::move(products),
            distribute({{rest, term.second}}, content_powers[static_cast<size_t>(integer_part)]));
        return true;
      });
      polynomial = add(std::move(polynomial), products);
    }
  }
  return denominator;
}

Polynomial Algebra::expand(Polynomial polynomial) {
  expand_groups({&polynomial, 1}, false);
  return polynomial;
}

Monomial Algebra::clear_denominators(std::span<Polynomial> polynomials) {
  return expand_groups(polynomials, true);
}

bool Algebra::is_zero(Polynomial polynomial) {
  clear_denominators({&polynomial, 1});
  return polynomial.empty();
}

}  // namespace gradplay
