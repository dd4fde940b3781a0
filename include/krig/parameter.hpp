#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "krig/export.hpp"

namespace krig {

/// What is given for a parameter: nothing (it is then chosen from the data), one number, or a list
/// with one number for each column. A fit learns it unless it is fixed().
class KRIG_API Value {
 public:
  Value() = default;
  Value(double number) : numbers_{number} {}
  Value(std::initializer_list<double> list) : Value(std::vector<double>(list)) {}
  Value(std::vector<double> list) : numbers_(std::move(list)), is_list_(true) {}

  const std::vector<double>& numbers() const { return numbers_; }
  bool is_given() const { return !numbers_.empty(); }
  bool is_list() const { return is_list_; }
  bool is_fixed() const { return is_fixed_; }

 private:
  friend Value fixed(Value value);
  std::vector<double> numbers_;
  bool is_list_ = false;
  bool is_fixed_ = false;
};

/// Holds a value during a fit.
inline Value fixed(Value value) {
  value.is_fixed_ = true;
  return value;
}

/// A named number, in natural units: a parameter's value, or a derivative by that parameter.
struct Parameter {
  std::string name{};
  double value = 0;
  bool fixed = false;
};

/// Parameters in order: the kernel's from left to right, then the likelihood's, then the mean's.
class KRIG_API Parameters : public std::vector<Parameter> {
 public:
  using std::vector<Parameter>::vector;
  /// Throws InvalidArgument, listing the names, if there is no such parameter.
  double value(std::string_view name) const;
};

}  // namespace krig
