// Searches sampled points for counterexamples to the properties of a game. A counterexample exceeds
// the rounding error of its evaluation. Without one, a claim is undecided.
#pragma once

#include "analysis/claims/claim.h"
#include "analysis/claims/field_samples.h"

namespace gradplay {

Claim refute_zero_sum(const GameInstance& instance);
Claim refute_potential(FieldSamples& samples);
Claim refute_monotone(FieldSamples& samples);
// `monotone` is the result of refute_monotone().
Claim refute_strictly_monotone(const FieldSamples& samples, Claim monotone);

// A direction v at a sample, with each player's term of v' Dω v.
struct NegativeDirection {
  Vector player_terms;
  Vector errors;
};

// Returns a direction in which the terms, weighted by `player_weights`, have a negative sum.
std::optional<NegativeDirection> find_negative_direction(FieldSamples& samples,
                                                         const JacobianSample& sample,
                                                         const Vector& player_weights);

// A lower bound on the Lipschitz constant of ω in the search box.
struct LipschitzWitness {
  double value = NAN;
  std::vector<Vector> points;  // one for the norm of Dω, or two for the slope of a secant
  size_t sample_count = 0;
};

LipschitzWitness find_largest_slope(const FieldSamples& samples);

}  // namespace gradplay
