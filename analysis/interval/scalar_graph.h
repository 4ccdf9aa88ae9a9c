// A graph of scalar operations, into which tensor expressions are expanded for interval evaluation.
// It shares equal nodes and applies identities of real arithmetic that tighten enclosures, such as
// x x = x^2 and x / x = 1, which may remove a removable singularity. Not thread-safe.
#pragma once

#include <array>
#include <optional>
#include <unordered_map>

#include "analysis/interval/enclosure.h"

namespace gradplay {

using NodeIndex = int32_t;
using NodeList = std::vector<NodeIndex>;

struct ScalarNode {
  Op op = Op::kConstant;
  std::array<NodeIndex, 3> operands{};  // unused ones are ScalarGraph::kZero
  double value = 0;  // of a constant; distinguishes variables and draws from each other

  bool operator==(const ScalarNode&) const = default;
};

class ScalarGraph {
 public:
  static constexpr NodeIndex kZero = 0;
  static constexpr NodeIndex kOne = 1;

  ScalarGraph();

  // The operands of a node have smaller indices than the node.
  const ScalarNode& operator[](NodeIndex index) const { return nodes_[index]; }
  size_t size() const { return nodes_.size(); }
  std::optional<double> get_constant(NodeIndex index) const;
  bool is_integer_constant(NodeIndex index) const;
  // Returns whether the node is 0 or 1 by construction.
  bool is_boolean(NodeIndex index) const { return is_boolean_[index]; }
  // Returns the nodes on which `roots` depend, themselves included, in ascending order.
  NodeList collect_dependencies(const NodeList& roots) const;

  NodeIndex add_constant(double value);
  NodeIndex add_variable();
  NodeIndex add_draw();  // an unknown number in [0, 1]
  // `op` is one that apply_operation() accepts.
  NodeIndex add_operation(Op op, NodeIndex a, NodeIndex b = kZero, NodeIndex c = kZero);

 private:
  struct NodeHash {
    size_t operator()(const ScalarNode& node) const;
  };

  NodeIndex intern(const ScalarNode& node);
  bool has_boolean_result(const ScalarNode& node) const;
  std::optional<NodeIndex> fold_constants(Op op, const std::array<NodeIndex, 3>& operands);
  std::optional<NodeIndex> simplify(Op op, NodeIndex a, NodeIndex b, NodeIndex c);
  std::optional<NodeIndex> extract_common_factor(NodeIndex a, NodeIndex b);
  std::optional<NodeIndex> simplify_product(NodeIndex a, NodeIndex b);
  std::optional<NodeIndex> simplify_quotient(NodeIndex a, NodeIndex b);
  std::optional<NodeIndex> simplify_extremum_test(NodeIndex element, NodeIndex extremum);

  std::vector<ScalarNode> nodes_;
  std::vector<bool> is_boolean_;
  std::unordered_map<ScalarNode, NodeIndex, NodeHash> indices_;
};

}  // namespace gradplay
