// The names and texts of the claims about a game.
#pragma once

#include <string_view>

#include "analysis/claims/claim.h"

namespace gradplay {

struct CodeAndText {
  std::string_view code;  // for JSON
  std::string_view text;
};

CodeAndText describe_reason(ClaimReason reason);
CodeAndText describe_condition(ConditionKind kind);

}  // namespace gradplay
