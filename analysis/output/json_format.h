// Serialisation helpers for the sources of this directory. Include it only there, because
// nlohmann/json.hpp is slow to compile.
#pragma once

#include <nlohmann/json.hpp>

#include "analysis/numerics/linear_algebra.h"
#include "analysis/numerics/test_result.h"
#include "base/tensor.h"

template <>
struct nlohmann::adl_serializer<gradplay::Vector> {
  static void to_json(ordered_json& json, const gradplay::Vector& vector) {
    json = std::vector<double>(vector.begin(), vector.end());
  }
};

namespace gradplay {

using OrderedJson = nlohmann::ordered_json;

template <class T>
OrderedJson serialize_optional(const std::optional<T>& value) {
  return value ? OrderedJson(*value) : OrderedJson();
}

inline OrderedJson serialize_complex_values(const std::vector<Complex>& values) {
  std::vector<std::vector<double>> value_pairs;
  for (const Complex value : values) value_pairs.push_back({value.real() + 0, value.imag() + 0});
  return value_pairs;
}

inline OrderedJson serialize_test_result(const TestResult& test_result) {
  OrderedJson json;
  json["holds"] = serialize_optional(test_result.passed);
  json["measure"] = test_result.metric_name;
  json["measured"] = test_result.value;
  json["threshold"] = test_result.threshold;
  return json;
}

// Returns an object whose `params` key holds `swept_params` except `excluded_param`, to identify a
// cell of the sweep. The object is empty if there are no such params.
inline OrderedJson make_params_json(const std::vector<std::pair<std::string, Tensor>>& swept_params,
                                    const std::string& excluded_param = "") {
  OrderedJson json = OrderedJson::object();
  for (const auto& [name, value] : swept_params) {
    if (name == excluded_param) continue;
    json["params"][name] =
        value.shape.empty() ? OrderedJson(value.values[0]) : OrderedJson(value.values);
  }
  return json;
}

}  // namespace gradplay
