// The range of a function over a box together with its regularity there, and the rules by which
// each scalar operation propagates both.
#pragma once

#include <cstdint>

#include "analysis/interval/interval.h"
#include "formula/ir/graph.h"

namespace gradplay {

struct Enclosure {
  // A flag that is not set is a proof. A flag that is set may result from overestimation, except
  // for kEmpty.
  enum Flag : uint8_t {
    kKink = 1,       // may be non-differentiable at a point of the closed box
    kJump = 2,       // may be discontinuous within the box
    kUndefined = 4,  // may be NaN or have a pole within the box
    kEmpty = 8,      // is NaN throughout the box; implies kUndefined
  };

  Interval range;  // contains the value at every point of the box where it is defined
  uint8_t flags = 0;

  bool is_smooth() const { return flags == 0; }
  bool is_continuous() const { return (flags & ~kKink) == 0; }
  bool is_defined() const { return (flags & kUndefined) == 0; }
  bool is_empty() const { return (flags & kEmpty) != 0; }
};

// A scalar operation that expression graphs lack: a b + (1 - a) c. It ignores b where a is 0, and c
// where a is 1, so it extends Op::kWhere continuously to fractional conditions.
inline constexpr Op kBlendOp = Op{0xFF};

// Applies an element-wise `op` other than Op::kFma, or kBlendOp. Unused operands must be smooth.
// The C library's elementary functions are assumed to be accurate to 4 units in the last place.
Enclosure apply_operation(Op op, const Enclosure& a, const Enclosure& b, const Enclosure& c);

}  // namespace gradplay
