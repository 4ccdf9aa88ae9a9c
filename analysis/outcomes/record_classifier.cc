#include "analysis/outcomes/record_classifier.h"

#include <algorithm>
#include <numeric>

#include "analysis/outcomes/asymptotic_search.h"
#include "analysis/outcomes/limit_outcome.h"
#include "analysis/verifiers/arrival.h"
#include "analysis/verifiers/divergence.h"

namespace gradplay {
namespace {

// Returns a certificate if the last quarter of the run repeats at least four times with one period.
Certificate verify_recorded_period(const RunModel& model, const SampledTrajectory& trajectory) {
  constexpr int64_t kMinRepetitionCount = 4;
  constexpr int64_t kMinRowCount = 16;
  const RunReplay& run = model.run();
  const int64_t row_count = run.reader().row_count();
  if (row_count != run.round_count() + 1 || row_count < 4 * kMinRowCount) return {};
  std::vector<int64_t> rows(std::min(row_count / 4, kMinRepetitionCount * kMaxPeriod));
  std::iota(rows.begin(), rows.end(), row_count - std::ssize(rows));
  const Matrix points =
      run.read_embedded_points({trajectory.replica, trajectory.replica + 1}, rows)[0];
  Certificate certificate{.point = trajectory.last_actions,
                          .low = points.colwise().minCoeff(),
                          .high = points.colwise().maxCoeff()};
  const Vector scale = trajectory.compute_coordinate_scales();
  const double amplitude = compute_relative_norm(certificate.high - certificate.low, scale);
  const double tolerance = model.tolerances().point_distance * amplitude;
  if (amplitude < 1e3 * model.tolerances().point_distance) return {};
  for (int64_t period = 2; kMinRepetitionCount * period <= points.rows(); ++period) {
    double mismatch = 0;
    for (int64_t k = period; k < points.rows() && mismatch <= tolerance; ++k) {
      mismatch =
          std::max(mismatch, compute_relative_norm(points.row(k) - points.row(k % period), scale));
    }
    if (mismatch > tolerance) continue;
    certificate.kind = OutcomeKind::kCycle;
    certificate.reason = ReasonCode::kRecordedPeriod;
    certificate.period = static_cast<double>(period);
    certificate.evidence = {test_at_most("mismatch after whole periods", mismatch, tolerance)};
    return certificate;
  }
  return {};
}

}  // namespace

ReplicaOutcome classify_record(const RunModel& model, const SampledTrajectory& trajectory) {
  const Vector scale = trajectory.compute_coordinate_scales();
  if (scale.maxCoeff() > kOverflowMagnitude) {
    return {{OutcomeKind::kDiverged, ReasonCode::kOverflow}};
  }
  const Certificate tail =
      verify_critical_tail(model, trajectory.replica, split_into_epochs(trajectory), scale);
  if (tail.is_verified()) {
    return make_outcome(tail,
                        test_arrival(tail, {trajectory, model.embedding()}, model.tolerances()));
  }
  const Certificate cycle = verify_recorded_period(model, trajectory);
  return {cycle.is_verified() ? cycle : Certificate{.reason = ReasonCode::kUnknownRules}};
}

}  // namespace gradplay
