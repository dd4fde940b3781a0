#pragma once

#include <mutex>
#include <optional>

#include "core/locks.hpp"

namespace krig::detail {

// A value made once, on first use, from any thread. If making it throws, or a fork cuts it short, the next
// use tries again.
template <class T>
class Lazy {
 public:
  template <class F>
  const T& get(F&& make) const {
    const std::lock_guard lock(mutex_);
    if (!value_) value_.emplace(make());
    return *value_;
  }
  // Null until it is made.
  const T* if_made() const {
    const std::lock_guard lock(mutex_);
    return value_ ? &*value_ : nullptr;
  }

 private:
  mutable AbandonableMutex mutex_;
  mutable std::optional<T> value_;
};

}  // namespace krig::detail
