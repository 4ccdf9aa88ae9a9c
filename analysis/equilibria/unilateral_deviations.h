// Searches for profitable unilateral deviations by evaluating the costs directly, without second
// derivatives. DeviationSearch is immutable and thread-safe.
#pragma once

#include "analysis/equilibria/critical_points.h"
#include "analysis/equilibria/global_reply_search.h"
#include "analysis/field/vector_field.h"

namespace gradplay {

// `gradient_error` bounds the error of ω at `point`. Gains within the resulting error are ignored.
class DeviationSearch {
 public:
  // `game` must have costs, and `descent` must outlive this object.
  DeviationSearch(const SymbolicGame& game, const VectorField& descent);

  // Returns the best improving reply in the search box that gradient descent finds, from samples
  // and from the result of branch and bound.
  std::optional<BetterReply> find_better_reply(const Vector& point, size_t block_index,
                                               const Vector& gradient_error) const;

 private:
  double evaluate_cost(const Vector& point, size_t block_index) const {
    return costs_(point)[block_index];
  }
  double compute_gain_threshold(const Vector& point, const Vector& deviated_point,
                                size_t block_index, const Vector& gradient_error) const;
  Vector minimize_cost(Vector point, size_t block_index) const;

  const VectorField& descent_;
  VectorFunction costs_, rounding_error_;
  GlobalReplySearch global_search_;
};

}  // namespace gradplay
