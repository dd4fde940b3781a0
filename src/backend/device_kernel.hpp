#pragma once

#include <span>
#include <utility>

#include "backend/device_matrix.hpp"
#include "kernels/lowering.hpp"

namespace krig::detail {

// A lowered kernel together with its copy in a back end's memory.
class DeviceKernel {
 public:
  DeviceKernel(Backend& backend, LoweredKernel lowered)
      : backend_(&backend),
        lowered_(std::move(lowered)),
        block_(uploaded(backend, Real::f64, lowered_.block())),
        program_(lowered_.program_at(block_.data)) {}

  void set_parameters(std::span<const double> values) {
    lowered_.set_parameters(values);
    backend_->upload(lowered_.block(), block_);
    program_ = lowered_.program_at(block_.data);
  }

  Backend& backend() const { return *backend_; }
  const LoweredKernel& lowered() const { return lowered_; }
  const Program& program() const { return program_; }

  // The features of points in host memory.
  DeviceMatrix embed(const View& x, Real real) const {
    DeviceMatrix features(*backend_, real, x.rows, program_.feature_count);
    backend_->embed(program_, uploaded(*backend_, Real::f64, x), features);
    return features;
  }

  DeviceMatrix matrix(const View& a, const View& b) const {
    DeviceMatrix result(*backend_, a.real, a.rows, b.rows);
    backend_->fill(program_, a, b, result);
    return result;
  }

  // out (n × 1) = k(a_i, a_i).
  void diagonal(const View& a, const View& out) const {
    if (lowered_.is_stationary() || a.rows == 0) return set(*backend_, out, lowered_.stationary_variance());
    backend_->fill(program_, a.split_rows(a.rows), a.split_rows(a.rows), out.split_rows(a.rows));
  }

 private:
  Backend* backend_;
  LoweredKernel lowered_;
  DeviceMatrix block_;
  Program program_;
};

}  // namespace krig::detail
