#pragma once

#include <chrono>

#include "krig/export.hpp"
#include "krig/options.hpp"

namespace krig {

namespace detail {
struct ScopedProgress;
}

/// While it lives, any long call on this thread reports to the callback, at most 20 times a second, and stops
/// with Cancelled if that returns false. This reaches calls that take no callback, such as predictions and
/// updates, and the inside of a factorisation. Scopes nest; the innermost is told.
class KRIG_API ProgressScope {
 public:
  explicit ProgressScope(ProgressCallback callback);
  ProgressScope(const ProgressScope&) = delete;
  ProgressScope& operator=(const ProgressScope&) = delete;
  ~ProgressScope();

 private:
  friend struct detail::ScopedProgress;
  ProgressCallback callback_;
  ProgressScope* outer_;
  Progress latest_{"computing"};
  std::chrono::steady_clock::time_point due_;
};

}  // namespace krig
