#include "analysis/output/run_json.h"

#include "analysis/output/json_format.h"
#include "analysis/output/reason_text.h"

namespace gradplay {
namespace {

void add_point_fields(OrderedJson& json, const Outcome& outcome) {
  const std::optional<NashVerdict>& nash = outcome.nash;
  json["nash"] = nash ? serialize_optional(nash->nash_test.passed) : OrderedJson();
  json["critical"] = nash ? OrderedJson(nash->is_critical) : OrderedJson();
  if (nash) json["sampling_error"] = nash->sampling_error;
  if (outcome.reason == ReasonCode::kBiasedLimit || outcome.reason == ReasonCode::kSummableSteps) {
    json["uncertainty"] = outcome.uncertainty;
  }
  if (outcome.policies.size() > 0) json["policies"] = outcome.policies;
  json["spread"] = outcome.spread.size() == 0 ? OrderedJson() : OrderedJson(outcome.spread);
}

// JSON has no infinity, so a flag marks it.
OrderedJson serialize_exponent(const ExponentEstimate& exponent) {
  OrderedJson json;
  json["value"] = exponent.value;
  json["error"] = exponent.error;
  if (exponent.value == -INFINITY) json["minus_infinity"] = true;
  return json;
}

OrderedJson serialize_exponents(const Outcome& outcome) {
  if (!outcome.exponents || !outcome.is_verified()) return {};
  const LyapunovExponents& exponents = *outcome.exponents;
  OrderedJson json = serialize_exponent(exponents.largest);
  json["per"] = outcome.is_flow ? "time" : "round";
  json["over"] = exponents.largest.duration;
  if (!exponents.spectrum.empty()) json["spectrum"] = exponents.spectrum;
  if (exponents.transverse) json["transverse"] = serialize_exponent(*exponents.transverse);
  return json;
}

void add_limit_set_fields(OrderedJson& json, const Outcome& outcome, const RunAnalysis& analysis) {
  if (outcome.kind == OutcomeKind::kPoint || outcome.kind == OutcomeKind::kCycle ||
      outcome.is_attracting) {
    json["attracting"] = serialize_optional(outcome.is_attracting);
  }
  if (outcome.kind == OutcomeKind::kCycle) {
    json["period_rounds"] = outcome.get_period_rounds();
    json["period"] = outcome.get_period_time();
  }
  if (outcome.low.size() > 0) {
    const auto [low, high] = get_action_range(analysis, outcome);
    json["range"] = std::vector{low, high};
  }
  if (const std::optional<HeteroclinicCycle>& cycle = outcome.heteroclinic_cycle) {
    json["itinerary"] = cycle->itinerary;
    json["residence_growth"] = cycle->residence_growth;
    json["eigenvalue_ratio"] = cycle->eigenvalue_ratio;
  }
  if (const std::optional<StationaryDistribution>& distribution = outcome.distribution) {
    json["mean"] = distribution->mean;
    json["spread"] = outcome.spread;
    json["basins"] = OrderedJson::array();
    for (const BasinOccupancy& basin : distribution->basins) {
      json["basins"].push_back(
          {{"kind", to_string(basin.kind)}, {"point", basin.point}, {"occupancy", basin.fraction}});
    }
    json["switching_rate"] = distribution->switching_rate;
  }
}

OrderedJson serialize_metrics(const TrajectoryMetrics& metrics) {
  OrderedJson json;
  json["replicas"] = metrics.replica_count;
  json["average"] = metrics.average;
  json["average_settled"] = serialize_test_result(metrics.average_convergence_test);
  json["regret"] = metrics.regret;
  json["nash_gap"] = metrics.nash_gap;
  json["average_nash_gap"] = metrics.average_nash_gap;
  OrderedJson& tracking_json = json["tracks_flow"] =
      serialize_test_result(metrics.flow_tracking_test);
  tracking_json["early"] = metrics.early_tracking_error;
  tracking_json["horizon"] = metrics.horizon;
  return json;
}

OrderedJson serialize_outcome(const RunAnalysis& analysis, const Outcome& outcome) {
  OrderedJson json = make_params_json(outcome.swept_params);
  json["kind"] = to_string(outcome.kind);
  json["share"] = outcome.fraction;
  json["interval"] = std::vector{outcome.fraction_low, outcome.fraction_high};
  json["count"] = outcome.replica_count;
  json["example"] = outcome.example_replica;
  json["pooled"] = outcome.is_pooled;
  json["reason"] = format_reason(outcome);
  json["reason_code"] = get_reason_name(outcome.reason);
  if (outcome.is_verified()) {
    if (outcome.point.size() > 0) json["point"] = outcome.point;
    if (outcome.kind == OutcomeKind::kPoint) add_point_fields(json, outcome);
    add_limit_set_fields(json, outcome, analysis);
  } else if (outcome.reason == ReasonCode::kNotReached) {
    json["heading_kind"] = to_string(outcome.heading_kind);
    if (outcome.heading_kind == OutcomeKind::kPoint && outcome.policies.size() == 0) {
      json["heading"] = outcome.point;
    }
  }
  json["lyapunov"] = serialize_exponents(outcome);
  json["performance"] = outcome.metrics ? serialize_metrics(*outcome.metrics) : OrderedJson();
  OrderedJson& evidence_json = json["evidence"] = OrderedJson::array();
  for (const TestResult& test : outcome.evidence) {
    evidence_json.push_back(serialize_test_result(test));
  }
  if (outcome.nash && outcome.is_verified()) {
    evidence_json.push_back(serialize_test_result(outcome.nash->nash_test));
  }
  return json;
}

OrderedJson build_outcome_array(const RunAnalysis& analysis) {
  OrderedJson outcome_array = OrderedJson::array();
  for (const Outcome& outcome : analysis.outcomes) {
    outcome_array.push_back(serialize_outcome(analysis, outcome));
  }
  return outcome_array;
}

std::string dump_json(const OrderedJson& json) {
  return json.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

}  // namespace

std::string serialize_outcomes(const RunAnalysis& analysis) {
  return dump_json(build_outcome_array(analysis));
}

std::string serialize_run_analysis(const RunAnalysis& analysis) {
  OrderedJson json;
  json["coordinates"] = analysis.coordinate_names;
  json["outcomes"] = build_outcome_array(analysis);
  OrderedJson& run_json = json["run"];
  run_json["rounds"] = analysis.round_count;
  run_json["replicas"] = analysis.repetition_count;
  run_json["complete"] = analysis.is_complete;
  for (const ActionBlock& block : analysis.blocks) run_json["players"].push_back(block.name);
  json["notes"] = analysis.notes;
  return dump_json(json);
}

}  // namespace gradplay
