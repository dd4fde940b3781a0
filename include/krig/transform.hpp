#pragma once

#include <string>
#include <string_view>

#include "krig/export.hpp"
#include "krig/parameter.hpp"

namespace krig {

/// A rising function of positive targets. The Gaussian process models z = transform(y), and predictions come
/// back in the units of y.
class KRIG_API Transform {
 public:
  enum class Kind { none, log, box_cox, automatic };

  static Transform none() { return Transform(Kind::none); }
  /// z = log y.
  static Transform log() { return Transform(Kind::log); }
  /// z = ((y / scale)^power − 1) / power, for a power from 0 to 2. If that is left out, it is chosen by the
  /// marginal likelihood, and the scale is the targets' geometric mean. Throws InvalidArgument.
  static Transform box_cox(Value power = {}, double scale = 1);
  /// The best of the three above by the marginal likelihood; none unless all targets are positive.
  static Transform automatic() { return Transform(Kind::automatic); }
  /// Reads "none", "log", "box-cox" or "auto". Throws InvalidArgument.
  static Transform parse(std::string_view text);

  Kind kind() const { return kind_; }
  /// The word that parse() reads.
  std::string name() const;
  const Value& power() const { return power_; }
  double scale() const { return scale_; }

 private:
  explicit Transform(Kind kind) : kind_(kind) {}
  Kind kind_;
  Value power_;
  double scale_ = 1;
};

}  // namespace krig
