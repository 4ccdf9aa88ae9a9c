// Rejects a player that learns from the gradient of a sampled cost with a jump in a draw.
#pragma once

namespace gradplay {

struct Experiment;

// Throws InputError. It ignores a cost that does not compile, which build_plan() reports.
void validate_pathwise_gradients(const Experiment& experiment);

}  // namespace gradplay
