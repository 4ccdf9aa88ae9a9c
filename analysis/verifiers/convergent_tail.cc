#include "analysis/verifiers/convergent_tail.h"

#include <algorithm>

namespace gradplay {

Certificate verify_convergent_tail(std::span<const Epoch> epochs, const Tolerances& tolerances) {
  constexpr size_t kEpochCount = 4;
  constexpr double kRoundingError = 1e-13;
  if (epochs.size() < kEpochCount) return {};
  epochs = epochs.last(kEpochCount);
  const Epoch& last = epochs.back();
  Certificate certificate{.point = last.end_point, .uncertainty = Vector(last.low.size())};
  double max_contraction = 0;
  // Each coordinate is tested by itself, since a tiny one that grows will dominate later.
  for (int64_t i = 0; i < last.low.size(); ++i) {
    const auto get_range = [&](size_t k) { return epochs[k].high[i] - epochs[k].low[i]; };
    const double rounding_error = kRoundingError * std::abs(last.end_point[i]) + 1e-300;
    certificate.uncertainty[i] = get_range(3) + rounding_error;
    if (get_range(3) <= rounding_error) continue;
    const double contraction = std::max(get_range(3) / get_range(1), get_range(2) / get_range(0));
    if (!(contraction <= max_contraction)) {
      max_contraction = std::isnan(contraction) ? INFINITY : contraction;
    }
    const double ratio = std::sqrt(get_range(3) / get_range(1));
    certificate.uncertainty[i] = 2 * get_range(3) / (1 - ratio);
    // Aitken's extrapolation applies to a monotone sequence.
    const double change = last.end_point[i] - epochs[2].end_point[i];
    const double change_ratio = change / (epochs[2].end_point[i] - epochs[1].end_point[i]);
    if (std::abs(change) > 0.9 * get_range(3) && change_ratio > 0 && change_ratio < 0.95) {
      certificate.point[i] += change * change_ratio / (1 - change_ratio);
    } else {
      certificate.point[i] = (last.low[i] + last.high[i]) / 2;
    }
  }
  if (!certificate.require(test_at_most("contraction of the range over two doublings",
                                        max_contraction, tolerances.tail_contraction))) {
    return {};
  }
  certificate.kind = OutcomeKind::kPoint;
  certificate.reason = ReasonCode::kConvergentTail;
  return certificate;
}

}  // namespace gradplay
