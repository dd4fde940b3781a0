#pragma once

// The JSON cases of tests/data, seeded data sets, and comparisons.

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "krig/krig.hpp"

namespace krig::test {

// A JSON object. Keys may be paths, as in "expected/mean".
class Case {
 public:
  // `folder` is "reference" or "hard-cases".
  Case(const std::string& folder, const std::string& name);
  // The names in a folder that start with `prefix`, in order. There is at least one.
  static std::vector<std::string> names(const std::string& folder, const std::string& prefix = "");

  bool has(const std::string& key) const;
  bool is_list(const std::string& key) const;
  bool flag(const std::string& key) const;
  double number(const std::string& key) const { return matrix(key)(0, 0); }
  std::string text(const std::string& key) const;
  std::vector<std::string> texts(const std::string& key) const;
  // A number is 1 × 1, and a list is one column.
  Matrix matrix(const std::string& key) const;
  // Gaussian, from "noise".
  Likelihood likelihood() const;

 private:
  struct Json;
  std::shared_ptr<const Json> json_;
};

// Seeded numbers: uniform in (−1, 1), and standard normal.
Matrix uniform(Index rows, Index cols, unsigned seed);
Matrix normal(Index rows, Index cols, unsigned seed);
// sin(2 Σx) + noise of this deviation.
Vector wave(const Matrix& x, double deviation, unsigned seed = 99);
Matrix above(const Matrix& top, const Matrix& bottom);
Vector values_of(const Parameters& parameters);

// Equal shapes, and max |got − want| ≤ tolerance × max |want|. For a result that is a small difference of
// larger terms, `least_scale` is their size.
::testing::AssertionResult near(const Matrix& got, const Matrix& want, double tolerance,
                                double least_scale = 0);
::testing::AssertionResult near(double got, double want, double tolerance, double least_scale = 0);
// Variances, and means on the scale of the standard deviations at least.
::testing::AssertionResult near(const Prediction& got, const Prediction& want, double tolerance);

// The gradient of f by each entry of `at`, by central differences.
Matrix differences(const std::function<double(const Matrix&)>& f, const Matrix& at, double step = 1e-5);

// `work` must throw an E whose message has `words`.
template <class E>
::testing::AssertionResult fails_with(const std::string& words, const std::function<void()>& work) {
  try {
    work();
  } catch (const E& error) {
    if (std::string(error.what()).find(words) != std::string::npos) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "the message is: " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}
#define EXPECT_FAILS(E, words, ...) \
  EXPECT_TRUE(::krig::test::fails_with<E>(words, [&] { (void)(__VA_ARGS__); }))

bool warns_of(const Summary& summary, const std::string& words);

}  // namespace krig::test
