#pragma once

#include <functional>
#include <span>

#include "krig/iterative.hpp"

namespace krig {

// Every process makes the same calls in the same order, from one thread at a time.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  // The processes on this one's machine, itself included.
  virtual int local_size() const = 0;
  // values ← their sum over the processes, with the same bits on each.
  virtual void sum(std::span<double> values) = 0;
  // all ← every process's `mine` in turn. Their lengths are equal.
  virtual void gather(std::span<const double> mine, std::span<double> all) = 0;
  // Runs `work`, which may make these calls and this one. If it throws on any process, it throws on all.
  virtual void together(const std::function<void()>& work) = 0;
};

namespace detail {

// Runs `work` so that its failure leaves no other process waiting. The communicator may be null.
template <class F>
std::invoke_result_t<F> together(const std::shared_ptr<Communicator>& communicator, F&& work) {
  if (!communicator) return work();
  if constexpr (std::is_void_v<std::invoke_result_t<F>>) {
    communicator->together(work);
  } else {
    std::optional<std::invoke_result_t<F>> result;
    communicator->together([&] { result.emplace(work()); });
    return std::move(result).value();
  }
}

}  // namespace detail
}  // namespace krig
