// Newton's method for the first-order conditions near a given point. Its unknowns are the free
// coordinates and the weights of the kinks; its equations are the gradient on the active face and
// the slacks of the kinks. Small systems are solved by least squares, and large ones by GMRES.
#pragma once

#include "analysis/equilibria/nash_first_order.h"

namespace gradplay {

// Moves `point` onto the bounds and the kinks within `radii` of it.
FirstOrderModel snap_to_face(GameEvaluator& evaluator, Vector point, const Vector& radii);

// Returns the critical point to which Newton's method converges from `model`, if any. If
// `is_face_fixed`, the constraints that are tight at the start stay active.
std::optional<FirstOrderModel> solve_first_order(GameEvaluator& evaluator, FirstOrderModel model,
                                                 bool is_face_fixed);

// Returns a bound on the distance from a critical point to the exact one, for each coordinate.
Vector estimate_position_error(GameEvaluator& evaluator, const FirstOrderModel& model);

}  // namespace gradplay
