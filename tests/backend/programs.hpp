#pragma once

// Inputs for tests of any Backend: hand-built programs, random matrices and padded views.

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include "backend/device_matrix.hpp"

namespace krig::test {

using detail::Backend;
using detail::Real;
using detail::Size;
using detail::View;

// Column-major. A batch is held as its items side by side.
struct HostMatrix {
  HostMatrix() = default;
  HostMatrix(Size height, Size width, double value = 0)
      : rows(height), cols(width), values(height * width, value) {}

  double& operator()(Size i, Size j) { return values[i + j * rows]; }
  double operator()(Size i, Size j) const { return values[i + j * rows]; }
  View view() const { return detail::host_view(values.data(), rows, cols); }
  HostMatrix columns(Size first, Size count) const;
  bool operator==(const HostMatrix&) const = default;

  Size rows = 0;
  Size cols = 0;
  std::vector<double> values;
};

// Every entry of these is exact in float32, so both precisions see the same problem.
// Uniform in (−scale, scale).
HostMatrix random_matrix(Size rows, Size cols, std::uint64_t seed, double scale = 1);
// Lower triangular with zeros above, and a condition number under 10.
HostMatrix random_triangular(Size n, std::uint64_t seed, Size batch = 1);
// Symmetric, with eigenvalues between about 1 and 3.
HostMatrix random_positive_definite(Size n, std::uint64_t seed, Size batch = 1);

// A copy of `values` in a back end's memory, with an odd start and NaN between its columns and its items.
class Padded : public View {
 public:
  Padded(Backend& backend, Real type, const HostMatrix& values, Size items = 1);

  HostMatrix read() const;
  bool padding_is_intact() const;

 private:
  Size offset(Size i, Size j) const;
  HostMatrix read_storage() const;

  Backend* backend_;
  detail::DeviceMatrix storage_;
};

struct KernelCase {
  std::string name;
  std::vector<detail::Term> terms{};
  std::vector<detail::Factor> factors{};
  std::vector<double> tables{};
  int feature_count = 0;
  int slot_count = 0;

  // Random features for `batch` sets of n points, at distances where every profile varies. The last
  // point repeats the first, and the features of `overlap` are categories.
  HostMatrix features(Size n, std::uint64_t seed, Size batch = 1) const;
  bool uses(detail::Profile profile) const;
};
inline std::ostream& operator<<(std::ostream& out, const KernelCase& kernel) { return out << kernel.name; }

// The general Matérn of the cases, which also has a closed form.
inline constexpr double kTableNu = 3.5;

// Every profile alone, then sums and products with constants, tangents, shared features, asymmetric
// partners, and 1 and 100 features. Each is symmetric.
const std::vector<KernelCase>& kernel_cases();
const KernelCase& kernel_case(const std::string& name);

// A case in a back end's memory.
class DeviceProgram : public detail::Program {
 public:
  DeviceProgram(Backend& backend, const KernelCase& kernel);

 private:
  detail::DeviceMatrix terms_;
  detail::DeviceMatrix factors_;
  detail::DeviceMatrix tables_;
};

}  // namespace krig::test
