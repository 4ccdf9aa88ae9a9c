// A SolutionCurve whose points are periodic orbits: cycles of the mean dynamics, or periodic orbits
// of the expected round. Implementations are not thread-safe.
#pragma once

#include <memory>

#include "analysis/continuation/solution_curve.h"

namespace gradplay {

class OrbitCurve;

// The unit of arclength of a curve of orbits is the size of the orbit, and this fraction of the
// param's range.
inline constexpr double kParamScaleFraction = 0.2;

// An approximate point of a curve, and the normal of a hyperplane that crosses the curve there.
struct OrbitSeed {
  std::unique_ptr<OrbitCurve> curve;
  Vector prediction, direction;
};

// Returns a seed at the distance `amplitude`, in box widths, from a Hopf point or a flip.
using SeedFactory = std::function<OrbitSeed(double amplitude)>;

class OrbitCurve : public SolutionCurve {
 public:
  virtual std::unique_ptr<OrbitCurve> clone() const = 0;
  virtual TimeDomain time_domain() const = 0;
  // Returns nullopt if the orbit leaves the players' spaces. `is_stable` is not set.
  virtual std::optional<CycleBranchPoint> summarize_orbit(const CurvePoint& point) const = 0;
  // Returns the displacement over half of the period. It passes through 0 where the curve ends at
  // a rest point or at an orbit of half the period.
  virtual Vector compute_half_period_offset(const CurvePoint& point) const = 0;
  // Returns a factory for the orbits of twice the period that emerge at the flip `point`.
  virtual SeedFactory make_doubled_seeds(const CurvePoint& point) = 0;

  // Changes the discretisation if `point` needs it, and returns `point` in the current one, with
  // cached modes. Earlier points are then invalid. Returns nullopt if no discretisation suffices.
  virtual std::optional<CurvePoint> adapt_discretization(const CurvePoint& point) { return point; }
  // Returns whether the orbit nearly stops at its summary's point.
  virtual bool is_near_rest_point(const CurvePoint& /*point*/) const { return false; }
};

}  // namespace gradplay
