#include "analysis/equilibria/nash_verifier.h"

#include <algorithm>

#include "analysis/equilibria/nash_point.h"
#include "analysis/equilibria/point_resampling.h"
#include "model/game/analysis_params.h"
#include "model/game/experiment.h"

namespace gradplay {
namespace {

// If the costs contain draws, each sample's critical point is sought within this many box widths.
constexpr double kSampleRadius = 0.05;
// A smaller spread between the samples, in box widths, is rounding error.
constexpr double kMinRelativeSamplingError = 1e-10;

GameFunctions compile_game(const Experiment& experiment, const SymbolicGame& game,
                           ParamValues params) {
  // A few blocks are cheaper to differentiate one by one.
  constexpr size_t kMinBlockCount = 8;
  if (game.point.size() <= kMaxDenseSize || game.blocks.size() < kMinBlockCount ||
      std::ranges::all_of(game.blocks, &ActionBlock::is_finite)) {
    return GameFunctions(game);
  }
  const Expr deviation = params[kDeviationParam] =
      make_variable(kDeviationParam, game.point.shape());
  return GameFunctions(game, {deviation, build_symbolic_game(experiment, params).field});
}

}  // namespace

struct NashVerifier::Implementation {
  std::vector<ActionBlock> blocks;
  std::optional<ConstraintGeometry> shared_geometry;  // unless the spaces differ between replicas
  std::vector<GameFunctions> samples;  // the first is the game; the others validate its draws

  explicit Implementation(const Experiment& experiment) {
    const SymbolicGame game = build_symbolic_game(experiment);
    blocks = game.blocks;
    if (!has_varying_spaces(blocks)) {
      shared_geometry.emplace(blocks, make_game_instance(experiment).box);
    }
    samples.push_back(compile_game(experiment, game, {}));
    for (int index = 1; game.sample_count > 0 && index <= kResampleCount; ++index) {
      const ParamValues params = {{kSampleParam, index}};
      samples.push_back(compile_game(experiment, build_symbolic_game(experiment, params), params));
    }
  }

  NashVerdict verify_point(const ConstraintGeometry& geometry, int64_t cell_index,
                           int64_t repetition_index, const Vector& point,
                           const Vector& uncertainty) const {
    const auto verify_sample = [&](size_t index, const Vector& centre, const Vector& radii) {
      GameEvaluator evaluator(samples[index], geometry, cell_index, repetition_index);
      return verify_nash_point(evaluator, centre, radii);
    };
    NashVerdict verdict = verify_sample(0, point, uncertainty);
    if (samples.size() == 1) return verdict;

    // The point may be a critical point of the true expectation without being one of the sample.
    const Vector radii = uncertainty + kSampleRadius * geometry.widths();
    const NashVerdict anchor = verdict.is_critical ? verdict : verify_sample(0, point, radii);
    std::vector<NashVerdict> others;
    Vector spread = Vector::Zero(point.size());
    for (size_t index = 1; index < samples.size(); ++index) {
      others.push_back(anchor.is_critical ? verify_sample(index, anchor.point, radii)
                                          : verify_sample(index, point, uncertainty));
      const Vector shift = geometry.compute_difference(others.back().point, anchor.point);
      spread = spread.cwiseMax(shift.cwiseAbs());
    }
    const Vector distance = geometry.compute_difference(anchor.point, point).cwiseAbs();
    if (anchor.is_critical && !verdict.is_critical) {
      if (((distance - uncertainty).array() > 2 * spread.array()).any()) return verdict;
      verdict = anchor;
    }
    if (verdict.is_critical) {
      const bool is_rounding =
          compute_relative_norm(spread, geometry.widths()) < kMinRelativeSamplingError;
      verdict.sampling_error = !std::ranges::all_of(others, &NashVerdict::is_critical) ? INFINITY
                               : is_rounding                                           ? 0
                                             : compute_max_norm(spread);
    }
    validate_test_result(verdict.nash_test, others, &NashVerdict::nash_test);
    return verdict;
  }
};

NashVerifier::NashVerifier(const Experiment& experiment)
    : implementation_(std::make_shared<Implementation>(experiment)) {}

NashVerdict NashVerifier::verify_point(int64_t cell_index, int64_t repetition_index,
                                       const Vector& point, const Vector& uncertainty) const {
  const Implementation& implementation = *implementation_;
  std::optional<ConstraintGeometry> replica_geometry;
  if (!implementation.shared_geometry) {
    const std::vector<ActionBlock> blocks =
        specialize_blocks(implementation.blocks, cell_index, repetition_index);
    replica_geometry.emplace(blocks, compute_default_box(blocks, {point}));
  }
  return implementation.verify_point(
      replica_geometry ? *replica_geometry : *implementation.shared_geometry, cell_index,
      repetition_index, point, uncertainty);
}

}  // namespace gradplay
