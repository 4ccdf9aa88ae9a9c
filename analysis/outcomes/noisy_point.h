// Decides whether noisy play is concentrated at the point of its noise-free dynamics, or at a point
// next to it where a biased estimator holds it.
#pragma once

#include <span>

#include "analysis/outcomes/outcome.h"
#include "analysis/outcomes/sample_paths.h"
#include "analysis/verifiers/noise_averaging.h"

namespace gradplay {

// Replicas of one game that have the same noise-free limit.
struct NoisyGroup {
  const RunModel& model;
  std::span<const ContinuedOrbit* const> members;
  SamplePaths samples;
  Certificate distribution;  // of the sample paths, if the steps are constant
};

AveragingResult verify_group_averaging(const NoisyGroup& group);

// If the certificate has a `spread`, play has lasted long enough for a replica within a few times
// that distance to count as having reached the point.
Certificate verify_noisy_point(const NoisyGroup& group);
ReplicaOutcome make_noisy_point_outcome(const NoisyGroup& group, const Certificate& certificate,
                                        const ContinuedOrbit& member);

// Converts root mean square distances of embedded coordinates to those of the actions.
Vector extract_spread(const AngleEmbedding& embedding, Vector spread);

}  // namespace gradplay
