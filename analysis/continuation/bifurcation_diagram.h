// The result of `--vary`: branches of rest points, cycles and periodic orbits over a range of one
// param, and the bifurcations on them. These are value types.
#pragma once

#include "analysis/equilibria/critical_points.h"
#include "analysis/numerics/hopf_point.h"

namespace gradplay {

struct ParameterRange {
  std::string param;
  double low = 0;
  double high = 0;

  double width() const { return high - low; }
  bool contains(double value) const { return low <= value && value <= high; }
};

enum class TimeDomain : uint8_t {
  kFlow,  // the mean dynamics
  kMap,   // the expected round of the actual rules
};

enum class BifurcationKind : uint8_t {
  kFold,
  kBranch,  // transcritical or pitchfork
  kHopf,
  kNeimarkSacker,
  kFlip,
  kBoundary,
  kJump,  // an eigenvalue crosses the stability boundary discontinuously
  kFoldOfCycles,
  kBranchOfCycles,
  kHomoclinic,
};
std::string to_string(BifurcationKind kind);

struct Bifurcation {
  double value = 0;
  BifurcationKind kind = BifurcationKind::kFold;
  Vector point;  // the rest point, or a point of the periodic orbit
  // The eigenvalue or multiplier on the stability boundary, or NaN if the kind has none.
  Complex eigenvalue = NAN;
  double period = 0;  // 0 for a rest point, and infinite for a homoclinic orbit
  std::optional<Criticality> criticality;
  double sampling_error = 0;  // the largest change in `value` under independent samples
};

struct BranchPoint {
  double value = 0;
  Vector point;
  Stability stability = Stability::kMarginal;
};

struct CycleBranchPoint {
  double value = 0;
  double period = 0;  // a time for a flow, and a number of rounds for a map
  Vector point;
  Vector low, high;  // the extrema of each coordinate over the orbit
  std::optional<bool> is_stable;
};

struct CycleBranch {
  TimeDomain time_domain = TimeDomain::kFlow;
  std::vector<CycleBranchPoint> points;  // in order along the curve
  std::vector<Bifurcation> bifurcations;
};

// A reason why the lists of bifurcations may be incomplete.
enum class DiagramNote : uint8_t {
  kContinuum,              // some rest points are not isolated
  kWorkLimit,              // the work budget ended a branch of rest points, or the search for them
  kUnsolvedCrossing,       // a test function changed sign, but no defining system was solved
  kCycleBranchUnfinished,  // a branch of cycles ends inside the range for an unknown reason
  kCyclesUnsupported,      // the game is too large, or its cycles are not in the interior
};

struct BifurcationDiagram {
  ParameterRange param_range;
  std::vector<std::vector<BranchPoint>> branches;  // each in order along its curve
  std::vector<CycleBranch> cycle_branches;
  // The bifurcations of rest points, and those at which a stable cycle appears or disappears, by
  // ascending value. Those of unstable cycles and of long periods are in `cycle_branches` only.
  std::vector<Bifurcation> bifurcations;      // of the mean dynamics
  std::vector<Bifurcation> map_bifurcations;  // of the expected round
  std::vector<DiagramNote> notes;             // without duplicates

  std::vector<Bifurcation>& get_bifurcations(TimeDomain time_domain) {
    return time_domain == TimeDomain::kFlow ? bifurcations : map_bifurcations;
  }
  void add_note(DiagramNote note);
};

// Returns the bifurcations that only `cycle_branches` lists, by ascending value.
std::vector<Bifurcation> list_secondary_bifurcations(const BifurcationDiagram& diagram,
                                                     TimeDomain time_domain);
// Returns whether two bifurcations of cycles have the same kind, value and period, as those of
// symmetric copies do.
bool is_same_cycle_bifurcation(const Bifurcation& a, const Bifurcation& b,
                               const ParameterRange& param_range);

}  // namespace gradplay
