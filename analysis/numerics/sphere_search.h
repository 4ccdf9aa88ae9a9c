// Determines the sign of a function near a point where it is 0, by minimising it over spheres of
// growing radius. On the smallest spheres where the minimum exceeds its error bound, the leading
// term of the function's expansion dominates, whatever its order. In several dimensions the minimum
// comes from sampling and pattern search, so a positive result is evidence and not a proof.
#pragma once

#include <functional>
#include <optional>

#include "analysis/numerics/linear_algebra.h"

namespace gradplay {

struct SphereSample {
  double value = INFINITY;  // infinite if the sample is infeasible or undefined
  double error = 0;

  int get_sign() const { return (value > error) - (value < -error); }
};

struct SphereFunction {
  int64_t dimension = 1;
  double min_radius = 0;  // in box widths; well above the error of the centre
  // `direction` has norm 1. Returning nullopt ends the search, which is then undecided.
  std::function<std::optional<SphereSample>(const Vector& direction, double radius)> evaluate;
};

struct LocalSign {
  enum class Kind : uint8_t {
    kPositive,   // in every direction
    kNegative,   // in some direction
    kFlat,       // negative in no direction, and 0 within its error in some
    kUndecided,  // the search was ended, or the samples are undefined or inconsistent
  };
  Kind kind = Kind::kUndecided;
  SphereSample minimum;  // on the deciding sphere
};

LocalSign find_local_sign(const SphereFunction& function);

// Returns the unit vectors from which the search of a sphere starts: axes and random directions.
std::vector<Vector> make_sphere_directions(int64_t dimension);

}  // namespace gradplay
