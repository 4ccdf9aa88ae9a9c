#include "analysis/claims/noise_excitation.h"

#include <set>

#include "analysis/claims/step_schedule.h"
#include "analysis/field/face_chart.h"
#include "analysis/numerics/symmetric_matrix.h"

namespace gradplay {
namespace {

// A covariance has 16 digits, so a ratio of deviations has 8.
constexpr double kMinNoiseRatio = 1e-6;
// The noise at a site is compared with that at this distance, in box widths, or in sampling errors
// if that is further. The second leaves a ratio of 0.04 at the 4 standard errors of a verdict.
constexpr double kReferenceDistance = 1e-3;
constexpr double kReferenceErrors = 100;
constexpr double kMinSampledNoiseRatio = 0.04;
constexpr double kLastingTolerance = 0.05;  // the relative change of the ratio between kLateRounds
constexpr int64_t kMinSampleCount = 64;

class ExcitationTest {
 public:
  explicit ExcitationTest(NoiseModel& model) : model_(model) {
    for (const CoordinateNoise& noise : model.coordinates()) {
      values_.push_back(noise.value);
      rows_.push_back(noise.coordinate);
    }
    const Algebra& algebra = model.algebra();
    for (const AtomIndex index : algebra.collect_atoms(values_)) {
      const Atom& atom = algebra[index];
      has_random_branches_ |= atom.is_piecewise && (atom.input_kinds & Atom::kDraw) != 0;
      depends_on_round_ |= (atom.input_kinds & Atom::kRound) != 0;
    }
  }

  // Samples that span the tangent space lie in the support, so they prove excitation. Samples that
  // do not span it refute excitation if the noise is analytic in the draws.
  Claim test_site(const ExcitationSite& site) {
    const double ratio = compute_noise_ratio(site, kLateRounds[0]);
    if (std::isnan(ratio)) return {ClaimReason::kNotFinite};
    if (ratio <= kMinNoiseRatio) {
      return has_random_branches_ && !has_too_few_sources(site.point)
                 ? Claim{ClaimReason::kNoProof}
                 : make_refuted_claim(ClaimReason::kNoiseRatio, {site.point}, ratio,
                                      kMinNoiseRatio);
    }
    if (site.sampling_error > 0 && ratio <= kMinSampledNoiseRatio) {
      return {ClaimReason::kSamplingError};
    }
    const auto is_lasting = [](const CoordinateNoise& noise) {
      return noise.rate && noise.rate->is_exact();
    };
    if (depends_on_round_ &&
        !(std::ranges::all_of(model_.coordinates(), is_lasting) &&
          compute_noise_ratio(site, kLateRounds[1]) > (1 - kLastingTolerance) * ratio)) {
      return {ClaimReason::kUnknownGrowth};
    }
    return make_derived_claim(true, ClaimReason::kNoiseRatio, ratio, kMinNoiseRatio);
  }

 private:
  // Returns an orthonormal basis of the learners' tangent space.
  Matrix make_basis(const Vector& point) const {
    const ConstraintGeometry& geometry = model_.geometry();
    const Matrix basis =
        make_chart(geometry, point, geometry.make_empty_active_set()).basis(rows_, Eigen::all);
    std::vector<size_t> columns = make_index_range(basis.cols());
    std::erase_if(columns, [&](size_t k) { return basis.col(k).isZero(0); });
    return orthonormalize_columns(basis(Eigen::all, columns));
  }

  // Returns whether the noise at `point` combines fewer random variables than it has dimensions.
  bool has_too_few_sources(const Vector& point) {
    Algebra& algebra = model_.algebra();
    Algebra::Substitution inputs;
    for (AtomIndex i = 0; i < point.size(); ++i) inputs[i] = make_constant_polynomial(point[i]);
    inputs[static_cast<AtomIndex>(point.size())] = make_constant_polynomial(kLateRounds[0]);
    std::set<Monomial> sources;
    for (const Polynomial& value : values_) {
      Polynomial terms = algebra.substitute(value, inputs);
      terms.erase(Monomial());
      for (const auto& [monomial, coefficient] : terms) sources.insert(monomial);
    }
    return std::ssize(sources) < make_basis(point).cols();
  }

  // Returns the least standard deviation over all directions, after each player's noise is divided
  // by its largest deviation at the site and near it.
  double compute_noise_ratio(const ExcitationSite& site, double round) {
    const ConstraintGeometry& geometry = model_.geometry();
    const int64_t sample_count = std::max(kMinSampleCount, 2 * std::ssize(values_));
    const Vector direction = model_.generic_point() - site.point;
    const double fraction = std::max(
        kReferenceDistance, kReferenceErrors * site.sampling_error / compute_max_norm(direction));
    const Vector reference_point =
        geometry.project_point(site.point + std::min(fraction, 1.0) * direction);
    Matrix samples = subtract_row_means(model_.sample(values_, site.point, round, sample_count));
    const Vector reference_norms =
        subtract_row_means(model_.sample(values_, reference_point, round, sample_count))
            .rowwise()
            .norm();
    Vector scales = Vector::Zero(std::ssize(geometry.blocks()));
    for (int64_t k = 0; k < samples.rows(); ++k) {
      double& scale = scales[geometry.get_block_index(rows_[k])];
      scale = std::fmax(scale, std::fmax(samples.row(k).norm(), reference_norms[k]));
    }
    for (int64_t k = 0; k < samples.rows(); ++k) {
      if (const double scale = scales[geometry.get_block_index(rows_[k])]; scale > 0) {
        samples.row(k) /= scale;
      }
    }
    samples = make_basis(site.point).transpose() * samples;
    return std::sqrt(std::abs(compute_least_eigenvalue(samples * samples.transpose())));
  }

  NoiseModel& model_;
  std::vector<Polynomial> values_;
  std::vector<size_t> rows_;  // the coordinate of each of `values_`
  bool has_random_branches_ = false;
  bool depends_on_round_ = false;
};

}  // namespace

Claim test_excitation(NoiseModel& model, const std::vector<ExcitationSite>& sites) {
  bool has_unknown_rate = false;
  for (const CoordinateNoise& noise : model.coordinates()) {
    has_unknown_rate |= !noise.rate;
    // A simplex of one action has no direction.
    const auto& block = model.geometry().get_block_geometry(noise.coordinate);
    if (block.has_equality_constraint() && block.end - block.begin == 1) continue;
    if (noise.rate && noise.rate->compare() < 0) {
      return make_derived_claim(
          false, noise.value.empty() ? ClaimReason::kNoNoise : ClaimReason::kNoiseDecays);
    }
  }
  if (has_unknown_rate) return {ClaimReason::kUnknownGrowth};
  ExcitationTest test(model);
  std::vector<Claim> claims;
  for (const ExcitationSite& site : sites) {
    if (claims.emplace_back(test.test_site(site)).is_false()) break;
  }
  return combine_claims(claims);
}

}  // namespace gradplay
