// Classifies a replica whose rules cannot be continued, from its recorded rounds alone. A record
// can show convergence to a critical point, an exact period or overflow. It cannot tell noise from
// chaos.
#pragma once

#include "analysis/outcomes/outcome.h"
#include "analysis/outcomes/run_model.h"

namespace gradplay {

ReplicaOutcome classify_record(const RunModel& model, const SampledTrajectory& trajectory);

}  // namespace gradplay
