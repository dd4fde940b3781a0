#include "backend/device_kernel.hpp"

#include <vector>

#include "backend/device_kernel_custom.hpp"

namespace krig::detail {

DeviceKernel::DeviceKernel(Backend& backend, Real real, LoweredKernel lowered)
    : backend_(&backend),
      real_(real),
      lowered_(std::move(lowered)),
      block_(uploaded(backend, Real::f64, lowered_.block())) {}

void DeviceKernel::set_parameters(std::span<const double> values) {
  lowered_.set_parameters(values);
  backend_->upload(lowered_.block(), block_);
}

DeviceMatrix DeviceKernel::embed(const View& x, Real real) const {
  DeviceMatrix features(*backend_, real, x.rows, feature_count());
  embed(x, features);
  return features;
}

void DeviceKernel::embed(const View& x, const View& features) const {
  thread_local std::vector<double> staging;
  const Size chunk = std::max<Size>(1, (Size{1} << 17) / feature_count());
  for (Size first = 0; first < x.rows; first += chunk) {
    const Size count = std::min(chunk, x.rows - first);
    if (std::ssize(staging) < count * feature_count()) staging.resize(count * feature_count());
    const View host = host_view(staging.data(), count, feature_count());
    lowered_.embed(x.row_range(first, count), features.real, host);
    backend_->upload(host, features.row_range(first, count));
  }
}

template <class F>
void DeviceKernel::for_each_custom_part(F&& use) const {
  for (std::size_t part = 1; part < lowered_.parts().size(); ++part) {
    use(CustomPasses(*this, lowered_.parts()[part], program(part)));
  }
}

void DeviceKernel::fill(const View& a, const View& b, const View& out) const {
  if (has_fused_terms()) {
    backend_->fill(program(), a, b, out);
  } else {
    set(*backend_, out, 0);
  }
  for_each_custom_part([&](const CustomPasses& passes) { passes.add_matrix(a, b, out); });
}

DeviceMatrix DeviceKernel::matrix(const View& a, const View& b) const {
  DeviceMatrix result(*backend_, a.real, a.rows, b.rows);
  fill(a, b, result);
  return result;
}

void DeviceKernel::fill_lower(const View& a, const View& noise, const View& out) const {
  if (!lowered_.has_custom_factors()) return backend_->fill_lower(program(), a, noise, out);
  fill(a, a, out);
  add(*backend_, 1, noise.t(), out.diagonal());
}

void DeviceKernel::diagonal(const View& a, const View& out) const {
  if (lowered_.is_stationary() || a.rows == 0) return set(*backend_, out, lowered_.stationary_variance());
  fill(a.split_rows(a.rows), a.split_rows(a.rows), out.split_rows(a.rows));
}

void DeviceKernel::product(const View& a, const View& b, const View& v, const View& out) const {
  if (has_fused_terms()) {
    backend_->kernel_product(program(), a, b, v, out);
  } else {
    set(*backend_, out, 0);
  }
  for_each_custom_part([&](const CustomPasses& passes) { passes.add_product(a, b, v, out); });
}

void DeviceKernel::contract_parameters(const View& a, const View& b, const Weights& weights, Pairs pairs,
                                       const View& sums) const {
  if (has_fused_terms()) {
    backend_->contract_parameters(program(), a, b, weights, pairs, sums.row_range(0, program().slot_count));
  }
  if (!lowered_.has_custom_factors() && !lowered_.has_parameters_in_products()) return;
  // The other passes have no triangle: they take the rows above it, and half of its whole block.
  const Size above = pairs == Pairs::upper ? a.rows - b.rows : a.rows;
  contract_unfused(a.row_range(0, above), b, weights.block(0, 0, above, b.rows), sums);
  if (pairs == Pairs::all) return;
  Weights half = weights.block(above, 0, b.rows, b.rows);
  half.dense_scale /= 2;
  half.low_rank_scale /= 2;
  contract_unfused(a.row_range(above, b.rows), b, half, sums);
}

void DeviceKernel::contract_unfused(const View& a, const View& b, const Weights& weights,
                                    const View& sums) const {
  if (a.empty() || b.empty()) return;
  for_each_custom_part([&](const CustomPasses& passes) { passes.contract_parameters(a, b, weights, sums); });
  if (!lowered_.has_parameters_in_products()) return;
  const DeviceMatrix by_features = filled(*backend_, Real::f64, b.rows, feature_count(), 0);
  contract_points(a, b, weights, by_features);
  const View products = {sums.as<double>() + lowered_.first_product_sum(), Real::f64, feature_count(),
                         feature_count(), feature_count()};
  backend_->gemm(1, by_features.t(), converted(*backend_, Real::f64, b), 1, products);
}

void DeviceKernel::contract_diagonal(const View& a, const View& weights, const View& sums) const {
  if (lowered_.is_stationary()) {
    const DeviceMatrix total(*backend_, weights.real, 1);
    backend_->column_dots(1, weights, filled(*backend_, weights.real, a.rows, 1, 1), 0, total);
    if (a.rows > 0) contract_parameters(a.row_range(0, 1), a.row_range(0, 1), {total}, Pairs::all, sums);
    return;
  }
  constexpr Size kBlock = 128;
  const DeviceMatrix square = filled(*backend_, weights.real, kBlock, kBlock, 0);
  for (Size first = 0; first < a.rows; first += kBlock) {
    const Size count = std::min(kBlock, a.rows - first);
    const View block = square.block(0, 0, count, count);
    copy(*backend_, weights.row_range(first, count).t(), block.diagonal());
    contract_parameters(a.row_range(first, count), a.row_range(first, count), {block}, Pairs::all, sums);
  }
}

void DeviceKernel::contract_points(const View& a, const View& b, const Weights& weights,
                                   const View& out) const {
  if (has_fused_terms()) backend_->contract_points(program(), a, b, weights, out);
  for_each_custom_part([&](const CustomPasses& passes) { passes.contract_points(a, b, weights, out); });
}

}  // namespace krig::detail
