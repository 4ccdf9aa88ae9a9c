// Continues branches of periodic orbits, and records them with their bifurcations in a
// BifurcationDiagram. At a flip it switches to the branch of twice the period. Not thread-safe.
#pragma once

#include "analysis/continuation/orbit_curve.h"

namespace gradplay {

class OrbitContinuation {
 public:
  // The arguments must outlive this object.
  OrbitContinuation(const ConstraintGeometry& geometry, const OperationBudget& budget,
                    BifurcationDiagram& diagram)
      : geometry_(geometry), budget_(budget), diagram_(diagram) {}

  // Traces the branch that emerges from a rest point at the param `value`. Its period is
  // `period_multiple` times that of the shortest orbit of its family. Returns false on failure.
  bool trace_from_bifurcation(const SeedFactory& make_seed, double value, int period_multiple);
  // Traces the branch through `seed` in both directions, unless it is already known.
  void trace_from_orbit(const OrbitSeed& seed);

 private:
  struct BranchState;

  bool extend_branch(OrbitCurve& curve, const CurvePoint& seed, BranchState& state);
  bool is_homoclinic_limit(const std::vector<CycleBranchPoint>& points) const;
  void record_event(Bifurcation bifurcation, bool is_attractor, BranchState& state);
  void finish_branch(BranchState state);
  Vector compute_signature(const CycleBranchPoint& point) const;
  bool is_known_orbit(const CycleBranchPoint& point, TimeDomain time_domain) const;

  const ConstraintGeometry& geometry_;
  const OperationBudget& budget_;
  BifurcationDiagram& diagram_;
};

}  // namespace gradplay
