// Finds all equilibria of a two-player game or a population by matching the vertices of the
// best-reply polytopes (Avis, Rosenberg, Savani and von Stengel, 2010).
#pragma once

#include "analysis/finite/bimatrix.h"
#include "analysis/finite/equilibrium_set.h"

namespace gradplay::finite {

// Returns nullopt if the vertices or the extreme equilibria are too many. If only their convex sets
// are too many, the list is incomplete and has one set for each extreme equilibrium.
std::optional<EquilibriumList> enumerate_extreme_equilibria(const Bimatrix& game);

}  // namespace gradplay::finite
