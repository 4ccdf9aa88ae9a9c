// Continues the rest points of the mean dynamics over a range of one param, and solves for their
// bifurcations under the mean dynamics and under the expected round.
#pragma once

#include "analysis/continuation/bifurcation_diagram.h"
#include "analysis/equilibria/update_map_stability.h"

namespace gradplay {

// Adds the branches and their bifurcations to `diagram`, whose `param_range` must be set.
// `instance` and its mean dynamics `field` come from append_param_coordinate().
void add_rest_point_branches(const GameInstance& instance, const VectorField& field,
                             const UpdateMap& update_map, BifurcationDiagram& diagram);

}  // namespace gradplay
