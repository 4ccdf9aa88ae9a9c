// A simplex tableau of the polytope {z >= 0, A z <= 1} whose decisions are exact. It comes in three
// arithmetics: 64-bit integers, which may overflow; floating-point numbers with error bounds, which
// may leave a sign undecided; and unbounded integers, which never fail but are slow.
//
// The variables z have the labels 0 to d - 1, and the slacks have the following ones. Ties are
// broken by lexicographic perturbation, so the bases form a connected graph that covers all
// vertices. Not thread-safe.
#pragma once

#include "analysis/finite/best_reply_polytope.h"
#include "analysis/finite/integer_payoffs.h"

namespace gradplay::finite {

// A number in [midpoint - radius, midpoint + radius].
struct BoundedDouble {
  double midpoint = 0;
  double radius = 0;
};

struct BasisNeighbourhood {
  LabelSet zero_labels;              // the variables and slacks that are 0 at the vertex
  std::vector<LabelSet> neighbours;  // the nonbasic labels of each adjacent basis
};

template <class Number>
class CertifiedTableau {
 public:
  // `payoffs` is the positive matrix A in row-major order.
  CertifiedTableau(const std::vector<BigInteger>& payoffs, int column_count);

  // Both return false if the arithmetic is insufficient for the basis `nonbasic_labels`.
  bool find_neighbours(const LabelSet& nonbasic_labels, BasisNeighbourhood& result,
                       OperationBudget& budget);
  // Sets `strategy` to z divided by its sum.
  bool compute_strategy(const LabelSet& nonbasic_labels, Vector& strategy,
                        OperationBudget& budget) requires(!std::is_same_v<Number, BoundedDouble>);

 private:
  // Row i states: determinant * basic[i] + sum over j of at(i, j) * nonbasic[j] = at(i, last).
  struct State {
    std::vector<Number> elements;
    Number determinant;  // positive
    std::vector<int> row_labels, column_labels;
  };

  Number& at(int row, int column) { return state_.elements[row * (column_count_ + 1) + column]; }
  bool move_to_basis(const LabelSet& nonbasic_labels, OperationBudget& budget);
  bool pivot(int row, int column);
  bool inspect_basis(const LabelSet& nonbasic_labels, BasisNeighbourhood& result);
  std::optional<int> find_leaving_row(int column);
  std::optional<bool> has_smaller_ratio(int row, int other_row, int column);

  int row_count_, column_count_;
  State origin_, state_;
};

}  // namespace gradplay::finite
