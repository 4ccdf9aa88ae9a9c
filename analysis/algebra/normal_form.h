// Converts tensor expressions into the polynomials of an Algebra.
#pragma once

#include <memory>

#include "analysis/algebra/algebra.h"

namespace gradplay {

// The inputs of `algebra` are the elements of the variable, then the round, then the draws.
class NormalForm {
 public:
  // `expressions` may depend on `variable`, the round index and draws. Throws AlgebraError if they
  // are too large to expand into scalars.
  NormalForm(Expr variable, const std::vector<Expr>& expressions);
  ~NormalForm();

  Algebra& algebra() { return algebra_; }
  AtomIndex round_input() const { return round_input_; }
  // Returns the row-major elements of expressions[index]. Throws AlgebraError.
  std::vector<Polynomial> convert(size_t index);

 private:
  struct Scalars;

  Algebra algebra_;
  AtomIndex round_input_;
  std::unique_ptr<Scalars> scalars_;
};

}  // namespace gradplay
