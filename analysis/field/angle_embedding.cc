#include "analysis/field/angle_embedding.h"

#include <cmath>

#include "formula/ir/ops.h"

namespace gradplay {

AngleEmbedding::AngleEmbedding(size_t coordinate_count, const std::vector<ActionBlock>& blocks)
    : coordinate_count_(coordinate_count) {
  for (const ActionBlock& block : blocks) {
    if (block.space.kind == ActionSpace::Kind::kSimplex) {
      simplex_ranges_.emplace_back(block.offset, block.offset + block.size);
    }
    for (int64_t i = block.offset; i < block.offset + block.size; ++i) {
      if (block.space.kind == ActionSpace::Kind::kCircle) angle_indices_.push_back(i);
      if (block.space.kind == ActionSpace::Kind::kSimplex) probability_indices_.push_back(i);
    }
  }
}

Expr AngleEmbedding::embed_actions(Expr actions) const {
  if (angle_indices_.empty()) return actions;
  const Expr index =
      make_constant({{std::ssize(angle_indices_)},
                     std::vector<double>(angle_indices_.begin(), angle_indices_.end())});
  const Expr angles = take(actions, index);
  return concat({put(actions, index, apply_elementwise(Op::kSin, {angles})),
                 apply_elementwise(Op::kCos, {angles})});
}

Vector AngleEmbedding::embed_actions(const Vector& actions) const {
  Vector result(size());
  result.head(coordinate_count_) = actions;
  for (size_t k = 0; k < angle_indices_.size(); ++k) {
    result[angle_indices_[k]] = std::sin(actions[angle_indices_[k]]);
    result[coordinate_count_ + k] = std::cos(actions[angle_indices_[k]]);
  }
  return result;
}

Vector AngleEmbedding::extract_actions(const Vector& embedded_point) const {
  Vector result = embedded_point.head(coordinate_count_);
  for (size_t k = 0; k < angle_indices_.size(); ++k) {
    result[angle_indices_[k]] =
        std::atan2(embedded_point[angle_indices_[k]], embedded_point[coordinate_count_ + k]);
  }

  return result;
}

}  // namespace gradplay
