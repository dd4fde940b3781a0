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
  // A GP with another kernel, mean or requested method, and all else as it was.
  template <class Model, class Kernel>
  static Model with_kernel(Model gp, Kernel kernel) {
    gp.kernel_ = std::move(kernel);
    return gp;
  }
  template <class Model, class Mean>
  static Model with_mean(Model gp, Mean mean) {
    gp.mean_ = std::move(mean);
    return gp;
  }
  template <class Model, class Method>
  static Model with_method(Model gp, Method method) {
    gp.method_ = method;
    return gp;
  }
  // A GP with another likelihood, and all else as it was.
  template <class Model, class Likelihood>
  static Model with_likelihood(Model gp, Likelihood likelihood) {
    gp.likelihood_ = std::move(likelihood);
    return gp;
  }
};

}  // namespace krig::detail
