// The result of a verifier: a claim about the limit of an orbit with its evidence, or the code of
// the reason why the claim could not be verified.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/dynamics/lyapunov.h"
#include "analysis/numerics/test_result.h"

namespace gradplay {

// Runs store these numbers, so new kinds must be appended.
enum class OutcomeKind : uint8_t {
  kPoint,
  kCycle,
  kRecurrent,
  kChaotic,
  kDiverged,
  kLeftDomain,
  kUndecided,
  kHeteroclinic,
  kStationary,
};
inline constexpr std::array kOutcomeKindNames = {"point",     "cycle",        "recurrent",
                                                 "chaotic",   "diverged",     "left_domain",
                                                 "undecided", "heteroclinic", "stationary"};
inline std::string to_string(OutcomeKind kind) {
  return kOutcomeKindNames.at(static_cast<size_t>(kind));
}

// analysis/output/reason_text.cc has the name and the explanation of each.
enum class ReasonCode : uint8_t {
  // Certificates.
  kFixedPoint,
  kConvergentTail,
  kSummableSteps,
  kConvergentPolicies,
  kStopCondition,
  kConcentratedNoise,
  kBiasedLimit,
  kPeriodicOrbit,
  kRecordedPeriod,
  kClosedOrbit,
  kNeutralOrbit,
  kZeroExponent,
  kPositiveExponent,
  kGrowingResidence,
  kSaddleCycle,
  kStationaryDistribution,
  kOverflow,
  kOutwardMotion,
  kLeftDomain,
  // Failures.
  kNoCertificate,
  kNoRounds,
  kNotReached,
  kUnstable,
  kStalled,
  kUnderflow,
  kNotANumber,
  kDrifting,
  kTooSlow,
  kLongPeriod,
  kWorkLimit,
  kNotStationary,
  kNeutralFamily,
  kNoiseNotAveraged,
  kPersistentBias,
  kUnknownRules,
  kInconsistent,
};

struct HeteroclinicCycle {
  std::vector<Vector> itinerary;  // the joint actions at which the orbit is slowest, in order
  double residence_growth = NAN;  // the ratio of the durations of two consecutive loops
  // The product over the saddles of the weakest contraction rate divided by the largest expansion
  // rate.
  double eigenvalue_ratio = NAN;
  double first_loop_clock = 0;  // when the orbit had travelled the length of one loop
};

struct BasinOccupancy {
  OutcomeKind kind = OutcomeKind::kUndecided;  // of the noise-free attractor
  Vector point;
  double fraction = 0;
};

struct StationaryDistribution {
  Vector mean;
  std::vector<BasinOccupancy> basins;
  double switching_rate = NAN;  // between basins, per round
};

struct Certificate {
  OutcomeKind kind = OutcomeKind::kUndecided;
  ReasonCode reason = ReasonCode::kNoCertificate;
  std::vector<TestResult> evidence;

  Vector point;          // a joint action: the limit point, or one on the limit set
  Vector uncertainty;    // of each coordinate of a limit point
  Vector spread;         // of each coordinate under noise, as a root mean square
  Vector low, high;      // the range of each embedded coordinate on the limit set
  Matrix samples;        // embedded points along a cycle
  double period = NAN;   // on the clock
  bool is_flow = false;  // whether the clock is the time of a flow instead of the round
  std::optional<bool> is_attracting;
  std::optional<LyapunovExponents> exponents;

  bool has_drift = false;  // a state variable that the actions do not show grows without bound
  Vector policies;         // of a Markov game whose policies converge while its parameters do not
  std::optional<HeteroclinicCycle> heteroclinic_cycle;
  std::optional<StationaryDistribution> distribution;

  bool is_verified() const { return kind != OutcomeKind::kUndecided; }
  // Records `test` as evidence and returns whether it passed.
  bool require(TestResult test) { return evidence.emplace_back(std::move(test)).passed == true; }
  // Returns an undecided result whose evidence is the last test.
  Certificate reject(ReasonCode failure) const {
    Certificate result{.reason = failure};
    if (!evidence.empty()) result.evidence = {evidence.back()};
    return result;
  }
};

}  // namespace gradplay
