// Maps between joint actions and embedded points. An embedded point replaces each angle by its sine
// and appends the cosines, so points can be averaged and subtracted without a branch cut.
// Immutable, so thread-safe.
#pragma once

#include "analysis/numerics/linear_algebra.h"
#include "model/compiler/symbolic_game.h"

namespace gradplay {

class AngleEmbedding {
 public:
  // If `blocks` is empty, no coordinate is an angle.
  AngleEmbedding(size_t coordinate_count, const std::vector<ActionBlock>& blocks);

  size_t coordinate_count() const { return coordinate_count_; }
  size_t size() const { return coordinate_count_ + angle_indices_.size(); }
  const std::vector<size_t>& angle_indices() const { return angle_indices_; }
  const std::vector<size_t>& probability_indices() const { return probability_indices_; }
  // The first and the past-the-end coordinate of each simplex.
  const std::vector<std::pair<size_t, size_t>>& simplex_ranges() const { return simplex_ranges_; }

  Expr embed_actions(Expr actions) const;
  Vector embed_actions(const Vector& actions) const;
  Vector extract_actions(const Vector& embedded_point) const;

 private:
  size_t coordinate_count_;
  std::vector<size_t> angle_indices_;
  std::vector<size_t> probability_indices_;
  std::vector<std::pair<size_t, size_t>> simplex_ranges_;
};

}  // namespace gradplay
