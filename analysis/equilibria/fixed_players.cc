#include "analysis/equilibria/fixed_players.h"

#include <algorithm>

namespace gradplay {

LocalLinearization exclude_fixed_players(const SymbolicGame& game, LocalLinearization model) {
  const auto fixed_count = std::ranges::count_if(game.blocks, &ActionBlock::is_fixed);
  if (fixed_count == 0 || fixed_count == std::ssize(game.blocks)) return model;

  FaceChart& chart = model.residual.chart;
  std::vector<size_t> kept_indices = make_index_range(chart.coordinates.size());
  for (size_t block_index = 0; block_index < game.blocks.size(); ++block_index) {
    const ActionBlock& block = game.blocks[block_index];
    if (!block.is_fixed) continue;
    std::erase_if(kept_indices, [&](size_t k) {
      const auto coordinate = static_cast<int64_t>(chart.coordinates[k]);
      return coordinate >= block.offset && coordinate < block.offset + block.size;
    });
    for (ActiveSet* constraints : {&model.tight_constraints, &model.residual.active_set}) {
      constraints->is_norm_active[block_index] = 0;
      std::fill_n(constraints->is_bound_active.begin() + block.offset, block.size, 0);
    }
  }

  std::vector<size_t> kept_coordinates;
  for (const size_t k : kept_indices) kept_coordinates.push_back(chart.coordinates[k]);
  chart = {kept_coordinates, chart.basis(Eigen::all, kept_indices),
           chart.projector(kept_indices, Eigen::all)};
  for (Vector* vector : {&model.residual.value, &model.residual.tolerance, &model.position_error}) {
    *vector = Vector((*vector)(kept_indices));
  }
  for (Matrix* matrix : {&model.jacobian, &model.jacobian_error}) {
    *matrix = Matrix((*matrix)(kept_indices, kept_indices));
  }
  return model;
}

}  // namespace gradplay
