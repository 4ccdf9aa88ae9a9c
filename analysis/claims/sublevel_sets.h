// Two conditions that keep gradient play bounded: that the sets {potential <= c} are bounded for
// each c below the supremum, and that {|ω| <= e} is bounded for some e > 0.
#pragma once

#include "analysis/claims/game_properties.h"
#include "analysis/claims/symbolic_field.h"

namespace gradplay {

// Omits the first condition if the game has no potential. `field` is null if ω has no normal form.
std::vector<ConvergenceCondition> check_sublevel_sets(const GameInstance& instance,
                                                      SymbolicField* field,
                                                      const GameProperties& properties,
                                                      const std::optional<Vector>& critical_point);

}  // namespace gradplay
