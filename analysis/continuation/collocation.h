// Solves for a cycle of a ChartField by Radau collocation on an adaptive mesh. The method is
// implicit and has no preferred initial point, so it suits stiff cycles, strongly unstable cycles
// and cycles that pass close to a saddle. CollocationSolver is not thread-safe.
#pragma once

#include "analysis/continuation/chart_field.h"
#include "analysis/continuation/mesh_orbit.h"
#include "analysis/continuation/solution_curve.h"

namespace gradplay {

// The relative error of a multiplier on a mesh that meets the default tolerance.
inline constexpr double kCollocationMultiplierTolerance = 1e-6;

struct CollocationSolution {
  MeshOrbit orbit;
  Vector tangent;  // to the curve of solutions, in the layout of a position; not normalised
  std::optional<ModeList> modes;  // the Floquet multipliers except the trivial one
  // For each interval, the derivative of its nodes with respect to its start value.
  std::vector<Matrix> sensitivities;
};

class CollocationSolver {
 public:
  // `budget` must outlive the solver and its copies.
  CollocationSolver(ChartField field, OperationBudget& budget)
      : field_(std::move(field)), budget_(&budget) {}

  const ChartField& field() const { return field_; }

  // Applies Newton's method on the mesh of `guess`, within the hyperplane through `guess` whose
  // normal is `normal`, in the layout of a position. An empty `normal` fixes the param.
  std::optional<CollocationSolution> solve_on_mesh(const MeshOrbit& guess, const Vector& normal,
                                                   int max_iterations) const;
  // Solves at a fixed param, and adapts the mesh until it meets `tolerance_factor` times the
  // default tolerance.
  std::optional<CollocationSolution> solve_adaptively(MeshOrbit guess,
                                                      double tolerance_factor = 1) const;

  // Returns orbit.mesh if it meets the tolerance and is not wasteful, else a mesh that does, or
  // nullopt if that mesh would be too large.
  std::optional<std::vector<double>> plan_mesh(const MeshOrbit& orbit,
                                               double tolerance_factor = 1) const;
  // Returns the unit of distance of each coordinate: its width, times the orbit's relative size.
  Vector compute_scales(const MeshOrbit& orbit) const;

 private:
  ChartField field_;
  OperationBudget* budget_;
};

}  // namespace gradplay
