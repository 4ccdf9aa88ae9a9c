// Interval bounds of polynomials over a box of their inputs, and proofs by subdivision of the box.
#pragma once

#include <functional>

#include "analysis/algebra/algebra.h"
#include "analysis/interval/enclosure.h"

namespace gradplay {

Interval enclose_function(Op op, Interval argument);
Interval enclose_power(Interval base, double exponent);

// Caches the range of each atom. `algebra` must outlive it. Not thread-safe.
class PolynomialBounds {
 public:
  // `box` has the ranges of the first inputs. The remaining inputs are draws, in [0, 1].
  PolynomialBounds(const Algebra& algebra, IntervalBox box);

  const IntervalBox& box() const { return box_; }
  size_t operation_count() const { return operation_count_; }

  Interval enclose(const Factor& factor);
  Interval enclose(const Monomial& monomial);
  Interval enclose(const Polynomial& polynomial);

  // Removes from `monomial` each ratio of a term to a sum of nonnegative terms that contains it,
  // such as x / sqrt(x^2 + y^2), and returns the range of their product.
  Interval extract_ratios(Monomial& monomial);

  // Returns whether `polynomial` is defined in the interior of the box, and is continuous there
  // except for its steps.
  bool is_regular(const Polynomial& polynomial);

 private:
  Interval enclose_atom(AtomIndex atom);
  bool is_nonzero_inside(const Polynomial& polynomial);
  bool is_regular_atom(AtomIndex atom);

  const Algebra& algebra_;
  IntervalBox box_;
  std::vector<std::optional<Interval>> atom_ranges_;
  std::map<AtomIndex, bool> regular_atoms_;
  size_t operation_count_ = 0;
};

struct Subdivision {
  IntervalBox box;
  // Returns true only if the claim holds throughout the box of the bounds.
  std::function<bool(PolynomialBounds&)> holds;
  std::span<const Polynomial> polynomials;  // only their inputs are subdivided
  size_t test_cost = 0;                     // of `holds`, apart from its bounds
};

// Bisects the box until the claim holds in every part, or the work limit is reached. Returns the
// parts in which it is not proved.
std::vector<IntervalBox> find_unproved_boxes(const Algebra& algebra,
                                             const Subdivision& subdivision);

}  // namespace gradplay
