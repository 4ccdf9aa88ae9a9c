// A value that is built on its first use. Thread-safe.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "base/run_async.h"

namespace gradplay {

template <class T>
class Lazy {
 public:
  explicit Lazy(std::function<T()> build) : build_(std::move(build)) {}

  const T& get() const {
    // The rounding of a derivative depends on a thread-local counter. On a new thread, it does not
    // depend on which thread needs the value first.
    if (!is_built_) {
      const std::lock_guard lock(mutex_);
      if (!value_) value_.emplace(run_async(build_).get());
      is_built_ = true;
    }
    return *value_;
  }

 private:
  std::function<T()> build_;
  mutable std::atomic<bool> is_built_ = false;
  mutable std::mutex mutex_;
  mutable std::optional<T> value_;
};

}  // namespace gradplay
