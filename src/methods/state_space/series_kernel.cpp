#include "methods/state_space/series_kernel.hpp"

#include <fmt/core.h>

#include <set>

#include "kernels/parameter_values.hpp"
#include "methods/state_space/modes.hpp"

namespace krig::detail {
namespace {

std::set<int> columns_read(const Kernel& kernel, const InputLayout& layout) {
  std::set<int> columns;
  for (const KernelNode* leaf : leaves_of(kernel)) {
    if (leaf->family == Family::scale || leaf->family == Family::constant) continue;
    const std::vector<int> dims = layout.dims_of(*leaf);
    columns.insert(dims.begin(), dims.end());
  }
  return columns;
}

// The highest degree among its modes' polynomials.
int polynomial_degree(const KernelNode& node) {
  int degree = node.family == Family::matern ? static_cast<int>(node.settings[0]) : 0;
  for (const NodePtr& child : node.children) {
    const int own = polynomial_degree(*child);
    degree = node.family == Family::sum ? std::max(degree, own) : degree + own;
  }
  return degree;
}

bool decays(const Mode& mode) { return mode.rate.value > 0 && std::isfinite(mode.rate.value); }

}  // namespace

double Mode::scale() const { return decays(*this) ? rate.value : std::abs(frequency.value); }

std::string SeriesKernel::obstacle(const Kernel& kernel, const InputLayout& layout) {
  if (layout.index_column() >= 0) return "the rows observe several outputs or derivatives";
  for (const KernelNode* leaf : leaves_of(kernel)) {
    if (has_modes(*leaf)) continue;
    return leaf->family == Family::matern ? "matern needs a half-integer nu, such as 1.5 or 2.5"
                                          : leaf->spec->name + " has no state-space form";
  }
  if (columns_read(kernel, layout).size() > 1) return "the kernel reads more than one column";
  if (polynomial_degree(*root_of(kernel)) >= kHighestOrder)
    return fmt::format("a term's matern factors are together smoother than nu = {}", kHighestOrder - 0.5);
  return {};
}

SeriesKernel::SeriesKernel(const Kernel& kernel, const InputLayout& layout) {
  if (const std::set<int> columns = columns_read(kernel, layout); !columns.empty())
    column_ = *columns.begin();
  parameters_ = values_of(kernel.parameters());
  modes_ = modes_of(kernel, parameters_);
  number_states();
  for (const Mode& mode : modes_) fill_vectors(mode);
}

// The extended states come after all the others.
void SeriesKernel::number_states() {
  for (Mode& mode : modes_) {
    mode.first = static_cast<int>(powers_.size());
    powers_.resize(mode.first + mode.order() * mode.width(), mode.power);
    is_stationary_ = is_stationary_ && mode.power == 0;
  }
  states_ = std::ssize(powers_);
  for (Mode& mode : modes_) {
    mode.extra = static_cast<int>(powers_.size());
    powers_.resize(mode.extra + mode.width(), mode.power);
  }
  left_ = Vector::Zero(std::ssize(powers_));
  right_ = left_rate_ = right_rate_ = Vector::Zero(states_);
}

// A mode's block of F has [−λ ω; −ω −λ] on its diagonal, and scale() beside that.
void SeriesKernel::fill_vectors(const Mode& mode) {
  const double rate = decays(mode) ? mode.rate.value : 0;
  const double frequency = mode.frequency.value;
  left_[mode.first] = 1;
  left_rate_[mode.first] = -rate;
  if (mode.oscillates) left_rate_[mode.first + 1] = frequency;
  if (mode.order() > 1) left_rate_[mode.first + mode.width()] = rate;
  for (int j = 0; j < mode.order(); ++j) {
    const int state = mode.first + j * mode.width();
    const double next = j + 1 < mode.order() ? mode.coefficients[j + 1].value : 0;
    right_[state] = mode.coefficients[j].value;
    right_rate_[state] = rate * (next - right_[state]);
    if (mode.oscillates) right_rate_[state + 1] = -frequency * right_[state];
  }
}

// With φ_j = (scale τ)^j / j! exp((−λ + iω) τ), whose sums the moments are, τ φ_j = (j + 1) φ_(j+1) / scale.
Vector SeriesKernel::parameter_gradient(const Vector& moments) const {
  Vector by_logarithm = Vector::Zero(parameters_.size());
  for (const Mode& mode : modes_) {
    for (int j = 0; j < mode.order(); ++j) {
      const int own = mode.first + j * mode.width();
      const int next = j + 1 < mode.order() ? own + mode.width() : mode.extra;
      const Dual& coefficient = mode.coefficients[j];
      by_logarithm += moments[own] * coefficient.slopes;
      if (decays(mode)) {
        by_logarithm += coefficient.value * (j * moments[own] - (j + 1) * moments[next]) *
                        (mode.rate.slopes / mode.scale());
      }
      if (mode.oscillates && mode.scale() > 0)
        by_logarithm -=
            coefficient.value * (j + 1) * moments[next + 1] * (mode.frequency.slopes / mode.scale());
    }
  }
  return (parameters_.array() == 0).select(by_logarithm, by_logarithm.cwiseQuotient(parameters_));
}

}  // namespace krig::detail
