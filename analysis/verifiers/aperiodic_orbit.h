// Verifies that an orbit without a known period is chaotic or recurrent, from its windows and its
// largest Lyapunov exponent.
#pragma once

#include <span>

#include "analysis/dynamics/window_statistics.h"
#include "analysis/verifiers/certificate.h"
#include "analysis/verifiers/tolerances.h"

namespace gradplay {

// Each of `windows` is twice as long as the one before, and `scale` is the range over all of them.
// Returns a failure if the orbit is too slow or drifts, so that its exponent need not be measured.
std::optional<Certificate> find_unsteady_motion(std::span<const WindowStatistics> windows,
                                                const Vector& scale, const Tolerances& tolerances);

// `step_error` is the integration error of one step, or 0 for a map.
Certificate verify_aperiodic_orbit(std::span<const WindowStatistics> windows, const Vector& scale,
                                   const LyapunovExponents& exponents, double step_error,
                                   const Tolerances& tolerances);

}  // namespace gradplay
