// The methods that search for the critical points or the Nash equilibria of a game.
#pragma once

#include <cstdint>

namespace gradplay {

enum class SearchMethod : uint8_t {
  kMultistart,
  kIntervalSubdivision,
  kPureEnumeration,
  kLinearProgramming,
  kVertexEnumeration,
  kLemkeHowson,
  kSupportEnumeration,
  kBestReplyIteration,
  kLogitHomotopy,
};

}  // namespace gradplay
