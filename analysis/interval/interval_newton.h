// Interval Newton operators, which work on linear enclosures of functions over a box.
#pragma once

#include <optional>

#include "analysis/interval/interval.h"

namespace gradplay {

// Encloses a function f by its mean value form: f(centre + d) lies in value + sum(slopes[j] d[j]).
struct LinearEnclosure {
  Interval value;
  std::vector<Interval> slopes;
};

// Removes from `offsets` values of d at which f cannot lie in `target`. Returns false if none
// remains.
bool contract_offsets(const LinearEnclosure& function, Interval target, IntervalBox& offsets);

// Returns linear combinations of `equations`, one for each unknown, whose matrix of slopes is near
// the identity if that of `equations` is regular. It must be square and bounded.
std::vector<LinearEnclosure> precondition_equations(const std::vector<LinearEnclosure>& equations,
                                                    const IntervalBox& offsets);

// Returns Krawczyk's operator, which contains every root in `offsets`. If it lies in the interior
// of `offsets`, there is exactly one root.
IntervalBox apply_krawczyk(const std::vector<LinearEnclosure>& preconditioned_equations,
                           const IntervalBox& offsets);

}  // namespace gradplay
