// Inaccurate orbits of a VectorField, and their near returns. They propose the candidates that the
// shooting method or collocation then verifies as cycles.
#pragma once

#include "analysis/continuation/collocation.h"

namespace gradplay {

struct CoarseOrbit {
  std::vector<double> times;
  std::vector<Vector> points;
  double max_speed = 0;     // in box widths per unit of time
  bool has_slowed = false;  // it ended because its speed fell far below `max_speed`
  bool is_stiff = false;    // an implicit method computed it
  int64_t cost = 0;         // in explicit steps
};

// These integrate forward in time if `direction` is 1, and backward if it is -1. An orbit ends at a
// rest point or far from the search box.
CoarseOrbit integrate_short_orbit(const VectorField& field, const Vector& start, double direction);
// Switches to an implicit method if the field is stiff.
CoarseOrbit integrate_long_orbit(const VectorField& field, const Vector& start, double direction);

struct NearReturn {
  size_t anchor_index = 0;
  double period = 0;
  double gap = 0;  // the distance from the anchor point, relative to the size of the loop
};

// Returns the first time that `orbit` recrosses the section through its point `anchor_index`, in
// the same direction and close to that point.
std::optional<NearReturn> find_near_return(const ConstraintGeometry& geometry,
                                           const CoarseOrbit& orbit, size_t anchor_index);
// Returns a near return late in `orbit` with a small gap, as on an attracting cycle.
std::optional<NearReturn> find_final_return(const ConstraintGeometry& geometry,
                                            const CoarseOrbit& orbit);

// Solves for the cycle near the loop `near_return` of `orbit`. Returns nullopt unless the cycle is
// isolated, has a minimal period and persists on a finer mesh.
std::optional<CollocationSolution> close_by_collocation(const CollocationSolver& solver,
                                                        const CoarseOrbit& orbit,
                                                        const NearReturn& near_return,
                                                        double param = 0);

}  // namespace gradplay
