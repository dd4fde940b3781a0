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
  template <class Public, class State>
  static Public with_state(Public value, State state) {
    value.state_ = std::move(state);
    return value;
  }
  // A GP with another likelihood, and all else as it was.
  template <class Model, class Likelihood>
  static Model with_likelihood(Model gp, Likelihood likelihood) {
    gp.likelihood_ = std::move(likelihood);
    return gp;
  }
};

}  // namespace krig::detail
