#pragma once

#include "krig/export.hpp"
#include "krig/parameter.hpp"

namespace krig {

/// The prior mean of the latent function.
class KRIG_API Mean {
 public:
  enum class Kind { automatic, zero, constant };

  /// Zero for ExactGP::condition, and a learned constant for ExactGP::fit.
  static Mean automatic() { return {Kind::automatic, {}}; }
  static Mean zero() { return {Kind::zero, {}}; }
  /// Left out, the value is the targets' average. Throws InvalidArgument unless it is one finite number.
  static Mean constant(Value value = {});

  Kind kind() const { return kind_; }
  const Value& value() const { return value_; }

 private:
  Mean(Kind kind, Value value) : kind_(kind), value_(std::move(value)) {}
  Kind kind_;
  Value value_;
};

}  // namespace krig
