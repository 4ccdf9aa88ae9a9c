#include "analysis/verifiers/consistency.h"

namespace gradplay {

bool is_consistent(const Certificate& certificate) {
  const ExponentEstimate exponent =
      certificate.exponents ? certificate.exponents->largest : ExponentEstimate();
  const bool is_expanding = exponent.value > exponent.error;
  const bool is_contracting = exponent.value < -exponent.error;
  const bool has_stability_conflict = (certificate.is_attracting == true && is_expanding) ||
                                      (certificate.is_attracting == false && is_contracting);
  switch (certificate.kind) {
    case OutcomeKind::kPoint:
      return certificate.point.allFinite() && !has_stability_conflict;
    case OutcomeKind::kCycle:
      return certificate.period > 0 && certificate.low != certificate.high &&
             !has_stability_conflict;
    case OutcomeKind::kRecurrent:
      return certificate.low != certificate.high && !is_expanding && !is_contracting;
    case OutcomeKind::kChaotic:
      return is_expanding && certificate.low.allFinite() && certificate.high.allFinite();
    default:
      return true;
  }
}

}  // namespace gradplay
