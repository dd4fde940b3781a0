#pragma once

#include <utility>

namespace krig::detail {

// The library's way into the hidden state of its public value types.
struct Access {
  template <class Public, class State>
  static Public wrap(State&& state) {
    return Public(std::forward<State>(state));
  }
  template <class Public>
  static const auto& state(const Public& value) {
    return value.state_;
  }
};

}  // namespace krig::detail
