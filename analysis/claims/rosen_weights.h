// Searches for positive weights r of the players such that the field (r[i] ω[i]) is monotone, as in
// Rosen (1965). A weighted game has the same equilibria as the original.
#pragma once

#include "analysis/claims/counterexamples.h"

namespace gradplay {

struct WeightSearch {
  // Refuted if some directions show that no weights exist. Otherwise undecided.
  Claim claim;
  std::vector<Vector> candidates;  // weights that no sample refutes; the largest of each is 1
};

WeightSearch search_rosen_weights(FieldSamples& samples);

}  // namespace gradplay
