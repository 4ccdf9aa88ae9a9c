// The thresholds on which a verdict on a run depends. Distances are relative to the range of each
// coordinate, so no verdict depends on units. docs/reference/verdicts.md repeats them for users.
#pragma once

namespace gradplay {

struct Tolerances {
  // Points and periodic orbits.
  // Two points are equal within this distance, which is far above the rounding error of Newton's
  // method.
  double point_distance = 1e-9;
  // A multiplier this close to the unit circle cannot be told from a neutral one.
  double neutral_multiplier = 1e-10;
  // An orbit converges to a stable solution if it is this near, and if the nonlinear terms are at
  // most `nonlinearity` times the contraction there.
  double basin_distance = 1e-3;
  double nonlinearity = 0.05;

  // Cycles of flows, and invariant circles of maps.
  double search_integration = 1e-8;    // the error of one step while following an orbit
  double precise_integration = 1e-12;  // and while verifying one
  double closure = 1e-4;               // bounds the error of a cycle; kinks prevent better
  double neutral_closure = 1e-8;       // a neutral orbit has no contraction to absorb an error
  double neutral_floquet_multiplier = 1e-6;  // the error of a multiplier, at that integration error

  // Aperiodic orbits.
  double min_log_separation = 20;     // shear alone separates regular orbits by less than e^20
  double min_revolution_count = 8;    // fewer do not average out the phase
  double zero_exponent_error = 0.05;  // per revolution; a wider interval could hide weak chaos
  double recurrent_drift = 1e-2;      // between two windows; resonances slow the averages
  double trend_drift = 1e-6;          // a drift above this must not double with the window
  // A quantity grows without saturating if it gains this factor each time the clock doubles.
  double sustained_growth = 1.1;
  // The mean period of a chaotic orbit fluctuates more than its range does.
  double sustained_slowing = 1.26;
  // A tail converges if its range falls to this fraction over two doublings: as n^-0.16 or faster.
  double tail_contraction = 0.8;

  // Heteroclinic cycles.
  double saddle_speed = 1e-5;         // relative; nearer to a saddle, rounding takes over
  double saddle_displacement = 1e-3;  // an orbit must return to the saddles from this distance

  // Noise.
  double mixing = 1.15;           // the split R-hat of sample paths; 1 if they are exchangeable
  double escape_fraction = 0.02;  // of the samples around a point, which may leave it
  double space_fraction = 0.2;    // the spread around a point; uniform play has 0.29 or more
  double tail_weight = 10;        // the spread in median distances; a normal distribution has 1.5
  double noisy_orbit_distance = 0.3;  // the median distance from a cycle, in half-widths
  double significance = 5;            // in standard errors

  // A run has reached its limit once its distance is this fraction of the greatest.
  double arrival = 0.05;
};

}  // namespace gradplay
