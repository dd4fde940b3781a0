#pragma once

#include <initializer_list>
#include <memory>
#include <utility>

#include "backend/backend.hpp"

namespace krig::detail {

// A move-only, uninitialised matrix in a back end's memory. Back ends live until the process ends.
class DeviceMatrix : public View {
 public:
  DeviceMatrix() = default;
  DeviceMatrix(Backend& backend, Real type, Size height, Size width = 1)
      : View{nullptr, type, height, width, padded(height, width, type)}, backend_(&backend) {
    if (!empty()) data = backend.allocate(bytes());
  }
  DeviceMatrix(DeviceMatrix&& other) noexcept { swap(other); }
  DeviceMatrix& operator=(DeviceMatrix&& other) noexcept {
    DeviceMatrix(std::move(other)).swap(*this);
    return *this;
  }
  ~DeviceMatrix() {
    if (data != nullptr) backend_->release(data, bytes());
  }

 private:
  // Long columns start on a cache line, and avoid strides that map them all to a few cache sets.
  static Size padded(Size height, Size width, Real type) {
    if (height < 64 || width == 1) return std::max<Size>(height, 1);
    const Size line = 64 / size_of(type);
    const Size lines = ceil_div(height, line);
    return (lines % 16 == 0 ? lines + 2 : lines) * line;
  }
  std::size_t bytes() const {
    std::size_t total = 0;
    return __builtin_mul_overflow(ld * size_of(real), cols, &total) ? ~std::size_t{0} : total;
  }
  void swap(DeviceMatrix& other) noexcept {
    std::swap(static_cast<View&>(*this), static_cast<View&>(other));
    std::swap(backend_, other.backend_);
  }
  Backend* backend_ = nullptr;
};

inline void set(Backend& backend, const View& out, double value) { backend.combine(value, {}, {}, 0, out); }
inline void copy(Backend& backend, const View& from, const View& to) { backend.combine(1, from, {}, 0, to); }
inline void add(Backend& backend, double scale, const View& from, const View& to) {
  backend.combine(scale, from, {}, 1, to);
}
// a ← factor × a, and to = factor × from.
inline void rescale(Backend& backend, double factor, const View& a) { backend.combine(factor, a, {}, 0, a); }
inline void copy_scaled(Backend& backend, double factor, const View& from, const View& to) {
  backend.combine(factor, from, {}, 0, to);
}
inline void add_constant(Backend& backend, double value, const View& to) {
  backend.combine(value, {}, {}, 1, to);
}
inline void add_to_diagonal(Backend& backend, double value, const View& a) {
  add_constant(backend, value, a.diagonal());
}
// out = a ∘ b, and to += scale × a ∘ b. A single row or column is broadcast.
inline void multiply_elementwise(Backend& backend, const View& a, const View& b, const View& out) {
  backend.combine(1, a, b, 0, out);
}
inline void add_elementwise_product(Backend& backend, double scale, const View& a, const View& b,
                                    const View& to) {
  backend.combine(scale, a, b, 1, to);
}
inline void download(Backend& backend, std::initializer_list<Transfer> transfers) {
  backend.download({transfers.begin(), transfers.size()});
}

inline DeviceMatrix filled(Backend& backend, Real real, Size rows, Size cols, double value) {
  DeviceMatrix result(backend, real, rows, cols);
  set(backend, result, value);
  return result;
}
inline DeviceMatrix uploaded(Backend& backend, Real real, const View& host) {
  DeviceMatrix result(backend, real, host.rows, host.cols);
  backend.upload(host, result);
  return result;
}
inline DeviceMatrix converted(Backend& backend, Real real, const View& from) {
  DeviceMatrix result(backend, real, from.logical_rows(), from.logical_cols());
  copy(backend, from, result);
  return result;
}
inline DeviceMatrix cloned(Backend& backend, const View& from) { return converted(backend, from.real, from); }
inline DeviceMatrix product(Backend& backend, const View& a, const View& b) {
  DeviceMatrix result(backend, a.real, a.logical_rows(), b.logical_cols());
  backend.gemm(1, a, b, 0, result);
  return result;
}
inline DeviceMatrix triangular_product(Backend& backend, const View& triangle, const View& v) {
  DeviceMatrix result(backend, v.real, v.rows, v.cols);
  backend.multiply_triangular(triangle, v, result);
  return result;
}

}  // namespace krig::detail
