// Decides whether a given point, such as the limit of a run, is a Nash point of a replica's game.
// NashVerifier is immutable and thread-safe.
#pragma once

#include <cstdint>
#include <memory>

#include "analysis/numerics/linear_algebra.h"
#include "analysis/numerics/test_result.h"

namespace gradplay {

struct Experiment;

struct NashVerdict {
  // The critical point within the given uncertainty, if there is one; otherwise the given point.
  Vector point;
  bool is_critical = false;
  TestResult nash_test;       // local for continuous players, by regret for finite ones
  double sampling_error = 0;  // see CriticalPoint
};

class NashVerifier {
 public:
  // Uses the costs of the experiment's last round. Throws InputError if the game has no gradients.
  explicit NashVerifier(const Experiment& experiment);

  // `uncertainty` bounds, for each coordinate, the distance from `point` to the exact point.
  NashVerdict verify_point(int64_t cell_index, int64_t repetition_index, const Vector& point,
                           const Vector& uncertainty) const;

 private:
  struct Implementation;
  std::shared_ptr<const Implementation> implementation_;
};

}  // namespace gradplay
