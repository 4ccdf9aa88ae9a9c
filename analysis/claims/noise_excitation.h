// Tests whether the noise has a lasting component in every direction, at the points from which it
// must drive play away (Pemantle, 1990).
#pragma once

#include "analysis/claims/claim.h"
#include "analysis/claims/noise_model.h"

namespace gradplay {

struct ExcitationSite {
  Vector point;
  double sampling_error = 0;  // of `point`, if the costs contain draws
};

// Throws AlgebraError. `sites` must not be empty.
Claim test_excitation(NoiseModel& model, const std::vector<ExcitationSite>& sites);

}  // namespace gradplay
