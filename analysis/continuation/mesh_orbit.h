// A closed curve as a continuous piecewise polynomial in the phase, which is the time divided by
// the period. Each interval of the mesh holds the values at its Radau points. A value type.
#pragma once

#include <functional>

#include "analysis/numerics/linear_algebra.h"

namespace gradplay {

inline constexpr int64_t kStageCount = 5;  // the degree of the polynomials

// Returns the derivative of an interval's polynomial on [0, 1], as a matrix that acts on its values
// at 0 and at the Radau points, the last of which is 1.
const Matrix& get_differentiation_matrix();
const Vector& get_quadrature_weights();  // of the Radau points

struct MeshOrbit {
  std::vector<double> mesh;  // ascending phases, from 0 to 1
  Matrix nodes;              // kStageCount rows for each interval
  Vector winding;            // the change over one period: 0, or multiples of 2π in angles
  double period = 0;
  double param = 0;

  int64_t interval_count() const { return std::ssize(mesh) - 1; }
  double get_interval_length(int64_t index) const { return mesh[index + 1] - mesh[index]; }
  // Returns the value at the start of the interval, followed by its nodes.
  Matrix get_interval_values(int64_t index) const;
  Vector evaluate(double phase) const;  // for a `phase` of at least 0
  // Returns the range of each coordinate.
  Vector compute_amplitudes() const;

  // Replaces the mesh, and sets each node to `curve` at its phase.
  void sample_curve(std::vector<double> new_mesh, const std::function<Vector(double phase)>& curve);
  MeshOrbit resample(std::vector<double> new_mesh) const;

  // A position on a SolutionCurve holds the nodes, the logarithm of the period, and the param.
  Vector to_position() const;
  MeshOrbit with_position(const Vector& position) const;
};

// Returns a mesh that divides interval i of `mesh` into about `subdivisions[i]` intervals.
std::vector<double> equidistribute_mesh(const std::vector<double>& mesh,
                                        const Vector& subdivisions);

}  // namespace gradplay
