#include "analysis/output/property_output.h"

#include <fmt/core.h>

#include "analysis/output/claim_text.h"
#include "analysis/output/json_format.h"
#include "analysis/output/text_format.h"

namespace gradplay {
namespace {

CodeAndText describe_inconsistency(Inconsistency inconsistency) {
  switch (inconsistency) {
    case Inconsistency::kIndexSum:
      return {"index_sum", "the indices of the equilibria do not sum to 1, so one is missing"};
    case Inconsistency::kSeveralEquilibria:
      return {"several_equilibria", "a strictly monotone game has several equilibria"};
    case Inconsistency::kNearbyBetterReply:
      return {"nearby_better_reply", "a local Nash point has a better reply next to it"};
  }
  return {};
}

std::string format_sample_count(const Claim& claim) {
  return fmt::format("no counterexample in {} samples", claim.sample_count);
}

TestResult get_named_result(const Claim& claim) {
  TestResult result = claim.test_result;
  result.metric_name = describe_reason(claim.reason).text;
  return result;
}

OrderedJson serialize_claim(const Claim& claim) {
  constexpr const char* kBasisNames[] = {"", "proved", "witness", "sampled"};
  OrderedJson json = serialize_test_result(get_named_result(claim));
  if (claim.basis == EvidenceBasis::kSampled) json["measure"] = format_sample_count(claim);
  json["reason_code"] = describe_reason(claim.reason).code;
  json["basis"] = claim.basis == EvidenceBasis::kNone
                      ? OrderedJson()
                      : OrderedJson(kBasisNames[static_cast<size_t>(claim.basis)]);
  json["region"] =
      claim.is_true() ? OrderedJson(claim.is_box_only ? "box" : "space") : OrderedJson();
  json["witness"] = claim.witness;
  return json;
}

std::string format_claim(const Claim& claim, bool is_verbose) {
  if (claim.basis == EvidenceBasis::kSampled) return format_sample_count(claim);
  const std::string evidence = " (" + format_evidence(get_named_result(claim)) + ")";
  if (!claim.is_decided()) return "undecided" + evidence;
  std::string text = claim.is_true() ? "yes, proved" : "no";
  if (claim.is_box_only) text += " in the search box";
  if (!claim.witness.empty()) {
    text += ", at " + format_tuple(claim.witness[0]);
    if (claim.witness.size() == 2) text += " and " + format_tuple(claim.witness[1]);
    if (claim.witness.size() > 2) {
      text += fmt::format(" and {} more points", claim.witness.size() - 1);
    }
  }
  return is_verbose ? text + evidence : text;
}

std::string format_weighted_monotone(const GameProperties& properties, bool is_verbose) {
  std::string text = format_claim(properties.weighted_monotone, is_verbose);
  if (properties.player_weights.size() > 0) {
    text +=
        fmt::format(", {}with weights {}", properties.is_strict_under_weights ? "strictly, " : "",
                    format_tuple(properties.player_weights));
  }
  return text;
}

}  // namespace

std::string format_game_properties(const GameAnalysis& analysis, bool is_verbose) {
  const GameProperties& properties = analysis.properties;
  const bool has_several_players = analysis.instance.game.blocks.size() > 1;
  std::string text = "Kind of game\n";
  const auto add_line = [&](const char* label, const Claim& claim) {
    text += format_labelled_line(label, format_claim(claim, is_verbose));
  };
  if (has_several_players) add_line("zero-sum", properties.zero_sum);
  add_line("potential", properties.potential);
  add_line("monotone", properties.monotone);
  if (!properties.monotone.is_false()) {
    add_line("strictly monotone", properties.strictly_monotone);
  } else if (has_several_players) {
    text +=
        format_labelled_line("weighted monotone", format_weighted_monotone(properties, is_verbose));
  }
  const TestResult& hyperbolicity = analysis.hyperbolicity_test;
  text += format_labelled_line("all hyperbolic", is_verbose || !hyperbolicity.passed
                                                     ? format_test_result(hyperbolicity)
                                                     : (*hyperbolicity.passed ? "yes" : "no"));
  for (const Inconsistency inconsistency : analysis.inconsistencies) {
    text += fmt::format("A claim was withdrawn: {}.\n", describe_inconsistency(inconsistency).text);
  }
  return text;
}

std::string format_conditions(const GameAnalysis& analysis) {
  if (analysis.conditions.empty()) return "";
  std::string text = "Conditions of the convergence theorems\n";
  for (const auto& [kind, claim] : analysis.conditions) {
    text += fmt::format("    {}: {}\n", describe_condition(kind).text, format_claim(claim, true));
  }
  return text + "\n";
}

void add_property_fields(OrderedJson& json, const GameAnalysis& analysis) {
  const GameProperties& properties = analysis.properties;
  json["samples"] = properties.sample_count;
  json["zero_sum"] = serialize_claim(properties.zero_sum);
  json["potential"] = serialize_claim(properties.potential);
  json["monotone"] = serialize_claim(properties.monotone);
  json["strictly_monotone"] = serialize_claim(properties.strictly_monotone);
  OrderedJson& weighted = json["weighted_monotone"] = serialize_claim(properties.weighted_monotone);
  weighted["weights"] = properties.player_weights;
  weighted["strict"] = properties.is_strict_under_weights ? OrderedJson(true) : OrderedJson();
  json["hyperbolic"] = serialize_test_result(analysis.hyperbolicity_test);
  json["conditions"] = OrderedJson::object();
  for (const auto& [kind, claim] : analysis.conditions) {
    json["conditions"][std::string(describe_condition(kind).code)] = serialize_claim(claim);
  }
  json["inconsistencies"] = OrderedJson::array();
  for (const Inconsistency inconsistency : analysis.inconsistencies) {
    json["inconsistencies"].push_back(describe_inconsistency(inconsistency).code);
  }
}

}  // namespace gradplay
