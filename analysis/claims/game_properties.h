// Decides whether a game is zero-sum, potential, monotone, strictly monotone, or monotone under
// weights. Samples supply the counterexamples, and algebra and interval bounds the proofs.
#pragma once

#include "analysis/claims/counterexamples.h"

namespace gradplay {

struct GameProperties {
  Claim zero_sum;  // up to a constant
  Claim potential;
  Claim monotone;
  Claim strictly_monotone;
  Claim weighted_monotone;
  Vector player_weights;                 // those of `weighted_monotone`, unless none were found
  bool is_strict_under_weights = false;  // proved; Rosen's diagonal strict convexity
  int sample_count = 0;
  LipschitzWitness largest_slope;
};

// `points` are tested in addition to the samples. If the costs contain draws, a counterexample must
// be confirmed by independent samples of them.
GameProperties classify_game(const GameInstance& instance, const std::vector<Vector>& points = {});

}  // namespace gradplay
