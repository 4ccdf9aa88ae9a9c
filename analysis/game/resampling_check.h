// If the costs contain random draws, the analysed game is a sample average. These functions compare
// cycles, bifurcations and game properties with those of independent samples. They mark unconfirmed
// verdicts as undecided, and set the sampling error of each bifurcation.
#pragma once

#include "analysis/game/bifurcations.h"
#include "analysis/game/cycle_search.h"

namespace gradplay {

void validate_with_samples(CycleSearchResult& search,
                           const std::vector<CycleSearchResult>& resampled_results);
void validate_with_samples(BifurcationDiagram& diagram,
                           const std::vector<BifurcationDiagram>& resampled_results);

}  // namespace gradplay
