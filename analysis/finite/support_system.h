// Builds the conditions for an equilibrium with a given support, from a table of the action costs
// at all pure profiles. Immutable after construction.
#pragma once

#include "analysis/finite/multilinear_solver.h"

namespace gradplay::finite {

class SupportSystemBuilder {
 public:
  explicit SupportSystemBuilder(const FiniteGame& game);

  // Returns the system in the probabilities of `support`, which lists coordinates in ascending
  // order. Returns nullopt if an action in it is weakly dominated against it, since no equilibrium
  // then has this support.
  std::optional<MultilinearSystem> build_system(const Indices& support,
                                                OperationBudget& budget) const;

 private:
  std::vector<ActionBlock> blocks_;
  std::vector<bool> is_population_;
  Indices strides_;
  Matrix costs_;  // a row for each coordinate, and a column for each pure profile
};

}  // namespace gradplay::finite
