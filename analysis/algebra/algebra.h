// A normal form for scalar expressions, in which identities are proved by cancellation.
//
// A Polynomial is a sum of coefficients times products of real powers of atoms. An atom is an
// input, a function of a polynomial, a step [p > 0], or a group: a sum that is kept as one factor.
// For example, 3 (x - 1)^2 / (1 + exp(y)) is 3 G1^2 G2^-1 with G1 = 1 - x and G2 = 1 + exp(y).
// Piecewise functions become polynomials in steps.
//
// Coefficients are doubles, and those that agree to rounding error cancel. Equal normal forms are
// equal functions wherever both are defined, except on a set of measure zero.
#pragma once

#include <cmath>
#include <deque>
#include <map>
#include <optional>
#include <stdexcept>

#include "formula/ir/graph.h"

namespace gradplay {

using AtomIndex = int32_t;
using Factor = std::pair<AtomIndex, double>;    // an atom and its nonzero exponent
using Monomial = std::vector<Factor>;           // by ascending atom
using Polynomial = std::map<Monomial, double>;  // no coefficient is 0

inline constexpr Op kGroupOp = Op::kCopy;
inline constexpr Op kStepOp = Op::kLess;

struct Atom {
  enum Input : uint8_t { kAction = 1, kRound = 2, kDraw = 4 };

  Op op = Op::kVariable;  // kVariable for an input, kGroupOp, kStepOp, or a unary function
  Polynomial argument;
  uint8_t input_kinds = 0;        // the kinds of input on which the atom depends
  std::vector<AtomIndex> inputs;  // those inputs, ascending
  bool is_piecewise = false;      // it is or contains a step or a floor
  bool has_null_ties = false;     // of a step: its argument is 0 only on a set of measure zero
};

// Thrown if an expression has no normal form, or if the work limit is reached.
struct AlgebraError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

Polynomial make_constant_polynomial(double value);
Polynomial make_atom_power(AtomIndex atom, double exponent, double coefficient = 1);
std::optional<double> get_constant_value(const Polynomial& polynomial);
inline bool is_integer(double value) { return value == std::floor(value); }

// Owns the atoms. An atom's argument contains only atoms with smaller indices. Not thread-safe.
class Algebra {
 public:
  using Substitution = std::map<AtomIndex, Polynomial>;

  // Inputs must be added before any other atom, so that an input's index is also its position in
  // a box. A draw is uniform on (0, 1).
  Polynomial add_input(Atom::Input kind);
  size_t input_count() const { return input_count_; }
  size_t atom_count() const { return atoms_.size(); }
  const Atom& operator[](AtomIndex index) const { return atoms_[index]; }
  uint8_t get_input_kinds(const Monomial& monomial) const;
  uint8_t get_input_kinds(const Polynomial& polynomial) const;
  // Returns the atoms of `polynomials` and of their arguments, ascending.
  std::vector<AtomIndex> collect_atoms(std::span<const Polynomial> polynomials) const;
  // Returns the terms of `atom` if it is an input or a group that is affine in the inputs.
  std::optional<Polynomial> get_affine_form(AtomIndex atom) const;
  bool is_affine(const Polynomial& polynomial) const;

  Polynomial add(Polynomial a, const Polynomial& b, double b_scale = 1);  // a + b_scale b
  Polynomial scale(const Polynomial& a, double factor) { return add({}, a, factor); }
  Polynomial multiply(const Polynomial& a, const Polynomial& b);  // groups the sums
  Polynomial power(const Polynomial& base, double exponent);
  Polynomial apply(Op op, const Polynomial& argument);  // `op` is one that an Atom can have
  Polynomial substitute(const Polynomial& polynomial, Substitution substitution);

  // Multiplies out the groups that have positive exponents.
  Polynomial expand(Polynomial polynomial);
  // Multiplies all `polynomials` by a common denominator, which it returns, and multiplies out.
  Monomial clear_denominators(std::span<Polynomial> polynomials);
  bool is_zero(Polynomial polynomial);

  // Renews the work limit. Call it before each independent proof.
  void reset_work() { work_ = 0; }

 private:
  void add_term(Polynomial& sum, Monomial monomial, double coefficient);
  Polynomial distribute(const Polynomial& a, const Polynomial& b);
  Polynomial make_group_power(const Polynomial& content, double exponent);
  Polynomial make_step(const Polynomial& argument);
  Polynomial make_exponential(const Polynomial& argument);
  AtomIndex intern(Op op, const Polynomial& argument);
  Polynomial substitute_cached(const Polynomial& polynomial, Substitution& images);
  Monomial expand_groups(std::span<Polynomial> polynomials, bool clears_denominators);

  std::deque<Atom> atoms_;  // references stay valid while atoms are added
  std::map<std::pair<Op, Polynomial>, AtomIndex> indices_;
  size_t input_count_ = 0;
  size_t work_ = 0;
};

}  // namespace gradplay
