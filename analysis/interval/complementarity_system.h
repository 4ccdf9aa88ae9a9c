// A mixed complementarity problem: find z such that, for each i, either G_i(z) = 0, or z_i is at
// its lower bound and G_i(z) >= 0, or z_i is at its upper bound and G_i(z) <= 0. Further
// inequalities H(z) >= 0 may restrict the solutions. Without bounds it is a square system of
// equations.
#pragma once

#include "analysis/interval/interval_function.h"

namespace gradplay {

struct ComplementarityProblem {
  struct Unknown {
    NodeIndex variable = 0;
    NodeIndex function = 0;              // G_i
    Interval range;                      // is searched; bounded, and within `bounds`
    Interval bounds = make_real_line();  // of the complementarity condition
    bool is_weight = false;              // an auxiliary unknown from relax_comparisons()
    bool is_at_bound = false;            // only solutions at one of its bounds are sought
  };

  ScalarGraph graph;
  std::vector<Unknown> unknowns;
  NodeList inequalities;  // H
};

// Returns `roots` with each inequality replaced by a new unknown weight, which is 0 where the
// inequality is false, 1 where it is true, and anywhere in [0, 1] at a tie. For a gradient of abs,
// max or min, the values at a tie are those of the chain rule for generalised gradients.
NodeList relax_comparisons(ComplementarityProblem& problem, NodeList roots);

// The compiled functions and derivatives of a problem. Its rows are G, then H. Immutable and
// thread-safe.
class ComplementaritySystem {
 public:
  struct JacobianElement {
    size_t column;
    Interval value;
  };
  using JacobianRow = std::vector<JacobianElement>;  // omits the elements that are identically 0

  // Returns nullopt if the Jacobian is too large.
  static std::optional<ComplementaritySystem> compile(ComplementarityProblem problem);
  // Compiles `equations` = 0, which has as many elements as the variable `input`.
  static std::optional<ComplementaritySystem> compile(Expr input, Expr equations,
                                                      const IntervalBox& box);

  const std::vector<ComplementarityProblem::Unknown>& unknowns() const { return unknowns_; }
  const IntervalFunction& values() const { return values_; }
  // A row bounds the slopes within `box` if the row's value is continuous there.
  std::vector<JacobianRow> evaluate_jacobian(const IntervalBox& box) const;
  double jacobian_operation_count() const { return derivatives_.operation_count(); }

 private:
  ComplementaritySystem(const ComplementarityProblem& problem, const NodeList& variables,
                        const NodeList& rows, const NodeList& derivatives,
                        std::vector<std::vector<size_t>> columns);

  std::vector<ComplementarityProblem::Unknown> unknowns_;
  IntervalFunction values_;
  IntervalFunction derivatives_;
  std::vector<std::vector<size_t>> columns_;  // of the elements of `derivatives_`, by row
};

}  // namespace gradplay
