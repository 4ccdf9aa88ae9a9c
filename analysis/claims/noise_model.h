// The random part of the gradient estimates in normal form: its growth with the round, its tails
// and its samples. Bounds hold for joint actions in the search box. All functions throw
// AlgebraError. Not thread-safe.
#pragma once

#include "analysis/algebra/draw_moments.h"
#include "analysis/claims/estimator_noise.h"
#include "analysis/claims/symbolic_field.h"

namespace gradplay {

// Rounds that dominate any offset, as in n + 100, while moderate powers of them stay finite.
inline constexpr std::array kLateRounds = {1e30, 1e60};

// One coordinate of the estimate, without the terms that have no draws.
struct CoordinateNoise {
  size_t coordinate = 0;
  Polynomial value;
  // Of its size. The coefficient is 1 if the late rounds attain the rate, and else [0, 1].
  std::optional<GrowthRate> rate;
  TailBound tail;
  double attained_pole_order = 0;
};

class NoiseModel {
 public:
  // Covers the coordinates of `blocks`.
  NoiseModel(const GameInstance& instance, const EstimateFormulas& formulas,
             const std::vector<size_t>& blocks);

  Algebra& algebra() { return form_.algebra(); }
  const ConstraintGeometry& geometry() const { return geometry_; }
  const Vector& generic_point() const { return generic_point_; }
  const std::vector<CoordinateNoise>& coordinates() const { return coordinates_; }
  // These return one element for each coordinate, and for each block, of the game.
  std::vector<Polynomial> convert_bias_sources() { return form_.convert(1); }
  std::vector<Polynomial> convert_probe_radii() { return form_.convert(2); }

  std::optional<GrowthRate> compute_rate(const Polynomial& polynomial) {
    return growth_.compute_rate(polynomial);
  }
  // Returns a row for each of `values` and a column for each outcome of the draws, which are the
  // same in every call. An element is NaN if it is lost to rounding.
  Matrix sample(std::span<const Polynomial> values, const Vector& point, double round,
                int64_t sample_count);
  IntervalBox make_point_box(const Vector& point, double round) const;

 private:
  CoordinateNoise analyze_coordinate(size_t coordinate, Polynomial value);
  void mark_attained_rates();

  ConstraintGeometry geometry_;
  Vector generic_point_;
  NormalForm form_;
  PolynomialBounds bounds_;
  GrowthAnalyzer growth_;
  TailAnalyzer tails_;
  std::vector<CoordinateNoise> coordinates_;
  size_t operation_count_ = 0;
};

// Returns `samples` minus the mean of each row.
Matrix subtract_row_means(const Matrix& samples);

}  // namespace gradplay
