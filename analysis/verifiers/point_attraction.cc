#include "analysis/verifiers/point_attraction.h"

#include <algorithm>

#include "analysis/dynamics/orbit_batch.h"
#include "analysis/numerics/decompositions.h"
#include "analysis/verifiers/stationary_distribution.h"

namespace gradplay {
namespace {

constexpr double kMaxContraction = 0.7;  // convergence as t^-1/2 gives 0.45 over four run lengths
constexpr double kMaxAmplification = 2;
constexpr double kConvergedContraction = 1e-4;

// Returns the matrix that maps an offset to its Mahalanobis coordinates. With few samples for each
// coordinate, the correlations are too uncertain, and the result is empty.
Matrix compute_whitening(const Matrix& offsets) {
  constexpr int64_t kMinSamplesPerCoordinate = 6;
  if (offsets.rows() < kMinSamplesPerCoordinate * offsets.cols()) return {};
  const Matrix moments = offsets.transpose() * offsets / static_cast<double>(offsets.rows());
  Matrix whitening = Matrix::Zero(offsets.cols(), offsets.cols());
  int64_t row = 0;
  for (const Eigenpair& eigenpair : compute_eigenpairs(moments, true)) {
    if (eigenpair.real_part.size() == 0) return {};
    whitening.row(row++) =
        eigenpair.real_part.normalized() / std::sqrt(std::abs(eigenpair.value.real()) + 1e-6);
  }
  return whitening;
}

}  // namespace

PointAttraction measure_attraction(const DynamicalSystem& system, const AttractionQuery& query) {
  const size_t count = query.states.size();
  Matrix offsets(count, query.point.size());
  for (size_t k = 0; k < count; ++k) {
    offsets.row(k) = system.get_embedded_point(query.states[k]) - query.point;
  }
  const Vector scale =
      offsets.cwiseAbs2().colwise().mean().cwiseSqrt().transpose() + query.negligible_distance;
  const Matrix whitening = compute_whitening(offsets * scale.cwiseInverse().asDiagonal());
  const auto compute_distance = [&](const Vector& point) {
    if (compute_relative_norm(point - query.point, query.negligible_distance) <= 1) return 0.0;
    const Vector offset = (point - query.point).cwiseQuotient(scale);
    return whitening.size() > 0 ? (whitening * offset).norm() : offset.norm();
  };

  std::vector<double> contractions(count);
  std::vector<bool> has_excursion(count);
  for_each_batch(system, query.states, [&](OrbitBatch& batch, size_t first_index) {
    std::vector<double> initial_distances;
    std::vector<size_t> active_lanes = make_index_range(batch.size());
    for (const size_t lane : active_lanes) {
      initial_distances.push_back(compute_distance(batch.get_embedded_point(lane)));
    }
    const double end_clock = batch.get_clock() + query.duration;
    for (int64_t step_count = 0; step_count < query.max_step_count && !active_lanes.empty();) {
      batch.advance(step_count / 4 + 1);
      step_count += step_count / 4 + 1;
      std::erase_if(active_lanes, [&](size_t lane) {
        const double distance = compute_distance(batch.get_embedded_point(lane));
        double& contraction = contractions[first_index + lane];
        contraction =
            distance == 0 || initial_distances[lane] == 0 ? 0 : distance / initial_distances[lane];
        if (std::isnan(contraction)) contraction = INFINITY;
        if (whitening.size() > 0 && contraction > kMaxAmplification && distance > 1) {
          has_excursion[first_index + lane] = true;
        }
        return contraction <= kConvergedContraction || batch.get_clock(lane) >= end_clock;
      });
    }
  });
  const auto remaining_count = std::ranges::count_if(
      contractions, [](double contraction) { return contraction > kMaxContraction; });
  return {static_cast<double>(remaining_count) / static_cast<double>(count),
          static_cast<double>(std::ranges::count(has_excursion, true)) / static_cast<double>(count),
          compute_median(contractions)};
}

}  // namespace gradplay
