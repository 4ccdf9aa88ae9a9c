// The cross-check before output: the claims of one certificate must not contradict each other.
#pragma once

#include "analysis/verifiers/certificate.h"

namespace gradplay {

// Returns false if, for example, an attracting cycle has a positive Lyapunov exponent.
bool is_consistent(const Certificate& certificate);

}  // namespace gradplay
