// The stable name and the explanation of each ReasonCode.
#pragma once

#include <string>
#include <string_view>

#include "analysis/outcomes/outcome.h"

namespace gradplay {

std::string_view get_reason_name(ReasonCode code);
std::string format_reason(const ReplicaOutcome& outcome);

}  // namespace gradplay
