#include "analysis/outcomes/run_model.h"

#include <algorithm>

#include "analysis/field/game_instance.h"
#include "base/error.h"
#include "engine/passes/scheduling.h"
#include "formula/ir/ops.h"
#include "formula/passes/expression_properties.h"
#include "formula/passes/rewrite.h"
#include "model/game/markov_model.h"

namespace gradplay {
namespace {

// The replicas share about a second of work. Each also gets at least a quarter of what it took to
// play.
constexpr double kTotalWork = 4e9;
constexpr double kMinReplicaWork = 2e6;
constexpr double kMaxReplicaWork = 6e8;
constexpr double kRunWorkFraction = 0.25;
constexpr int64_t kMaxHorizon = 1 << 24;
constexpr double kMinHorizon = 256;
constexpr int64_t kLateRound = 1'000'000'000'000;

double compute_replica_work(const RunReplay& run) {
  const double run_work = run.rules() != nullptr ? run.rules()->operation_count() *
                                                       static_cast<double>(run.round_count())
                                                 : 0;
  return std::max(std::clamp(kTotalWork / static_cast<double>(run.replica_count()), kMinReplicaWork,
                             kMaxReplicaWork),
                  kRunWorkFraction * run_work);
}

// Includes the statistics of a window.
double get_step_work(const DynamicalSystem& system) {
  return system.operation_count() + 12 * static_cast<double>(system.embedding().size()) + 16;
}

Step finalize_step(Step step) {
  const std::vector<Expr> values = finalize_arithmetic(engine::get_step_values(step));
  for (size_t k = 0; k < step.size(); ++k) step[k].value = values[k];
  return step;
}

VectorFunction build_policy_function(const RunReplay& run) {
  const SymbolicGame& game = *run.game();
  ParamTable params(run.experiment());
  MarkovModel markov_model(params);
  std::vector<Expr> tables;
  for (size_t b = 0; b < game.blocks.size(); ++b) {
    const ActionBlock& block = game.blocks[b];
    tables.push_back(
        markov_model.build_policy(markov_model.player_references()[b],
                                  reshape(slice(game.point, 0, block.offset, block.size),
                                          run.experiment().players[block.player_index].shape)));
  }
  return {{game.point, make_repetition_index(), make_cell_index()}, finalize_arithmetic(tables)};
}

}  // namespace

RunModel::RunModel(const RunReplay& run, double work_limit)
    : run_(run),
      work_limit_(work_limit),
      replica_work_(compute_replica_work(run)),
      max_jacobian_size_(
          static_cast<size_t>(std::clamp(std::cbrt(replica_work_ / 100), 32.0, 256.0))),
      has_time_varying_costs_(!run.is_flow() && run.game() &&
                              gradplay::has_time_varying_costs(run.experiment())),
      expected_system_([this] { return build_expected_system(); }),
      flow_([this] { return build_flow(); }),
      nash_verifier_([this] { return build_nash_verifier(); }),
      policy_function_([&run] { return build_policy_function(run); }) {
  if (const std::optional<SymbolicGame>& game = run.game(); game && game->domain) {
    domain_function_.emplace(std::vector{game->point, make_repetition_index(), make_cell_index()},
                             std::vector{game->domain});
  }
}

bool RunModel::is_affordable(const std::vector<Expr>& values) const {
  return kMinHorizon * count_operations(values) <= replica_work_;
}

std::unique_ptr<DynamicalSystem> RunModel::build_expected_system() const {
  if (!run_.game() || !is_affordable({run_.game()->field})) return nullptr;
  try {
    const ExpectedRound round = build_mean_loss_round(
        run_.experiment(), make_start_actions(embedding().coordinate_count()));
    return std::make_unique<DynamicalSystem>(
        SystemDefinition{.start = finalize_step(round.start),
                         .step = finalize_step(round.round),
                         .actions = finalize_arithmetic({round.actions})[0]},
        embedding());
  } catch (const InputError&) {
    return nullptr;
  }
}

std::unique_ptr<FlowSystems> RunModel::build_flow() const {
  const std::optional<SymbolicGame>& game = run_.game();
  if (!game || has_time_varying_costs_ || !is_affordable({game->field})) return nullptr;
  try {
    return std::make_unique<FlowSystems>(
        FlowDefinition{game->point, build_mean_velocity(run_.experiment(), {}, game->point),
                       game->blocks, game->domain});
  } catch (const InputError&) {
    return nullptr;
  }
}

std::optional<NashVerifier> RunModel::build_nash_verifier() const {
  if (!run_.game()) return std::nullopt;
  Experiment experiment = run_.experiment();
  if (has_time_varying_costs_) experiment.round_count = kLateRound;
  try {
    return NashVerifier(experiment);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

const DynamicalSystem* RunModel::get_system(DynamicsKind kind) const {
  if (kind == DynamicsKind::kRules) return run_.rules();
  if (kind == DynamicsKind::kExpectedRound) return expected_system_.get().get();
  return get_flow() != nullptr ? &get_flow()->get_explicit_system() : nullptr;
}

const FlowSystems* RunModel::get_small_flow() const {
  return embedding().coordinate_count() <= max_jacobian_size_ ? get_flow() : nullptr;
}

int64_t RunModel::get_horizon(const DynamicalSystem& system) const {
  return std::min(static_cast<int64_t>(replica_work_ / get_step_work(system)),
                  std::max(kMaxHorizon, run_.round_count()));
}

bool RunModel::can_linearize(const DynamicalSystem& system) const {
  // Each column costs about three steps, and Newton's method needs about ten Jacobians.
  constexpr double kStepsPerColumn = 30;
  constexpr size_t kSmallSize = 8;
  const size_t size = system.tangent_indices().size();
  return size <= kSmallSize ||
         (size <= max_jacobian_size_ &&
          kStepsPerColumn * static_cast<double>(size) * system.operation_count() <= replica_work_);
}

void RunModel::check_work(const DynamicalSystem& system, int64_t step_count) const {
  if (get_step_work(system) * static_cast<double>(step_count) > work_limit_) {
    throw WorkLimitExceeded();
  }
}

Vector RunModel::pack_arguments(int64_t replica, const Vector& actions) const {
  const ReplicaId id = run_.get_replica_id(replica);
  return append_values(
      actions, {static_cast<double>(id.repetition_index), static_cast<double>(id.cell_index)});
}

std::optional<NashVerdict> RunModel::verify_nash(int64_t replica, const Vector& point,
                                                 const Vector& uncertainty) const {
  const std::optional<NashVerifier>& verifier = nash_verifier_.get();
  if (!verifier) return std::nullopt;
  const ReplicaId id = run_.get_replica_id(replica);
  NashVerdict verdict =
      verifier->verify_point(id.cell_index, id.repetition_index, point, uncertainty);
  if (has_time_varying_costs_ && !verdict.is_critical) return std::nullopt;
  return verdict;
}

bool RunModel::is_in_domain(int64_t replica, const Vector& actions) const {
  return !domain_function_ || (*domain_function_)(pack_arguments(replica, actions))[0] != 0;
}

Vector RunModel::compute_policies(int64_t replica, const Vector& actions) const {
  if (!run_.game() || !run_.experiment().markov) return {};
  return policy_function_.get()(pack_arguments(replica, actions), run_.round_count());
}

}  // namespace gradplay
