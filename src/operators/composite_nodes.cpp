// The operators that are made of others: scaled, sum, Kronecker product and inverse.

#include <fmt/core.h>

#include "core/checks.hpp"
#include "krig/errors.hpp"
#include "operators/operator_node.hpp"
#include "operators/operator_solver.hpp"
#include "solvers/kronecker/tensor.hpp"

namespace krig::detail {
namespace {

void multiply_entries(std::span<double> values, double factor) {
  for (double& value : values) value *= factor;
}

class ScaledNode : public OperatorNode {
 public:
  ScaledNode(double scale, const OperatorPtr& a)
      : OperatorNode(a->placement(), a->size(), Matrix::Constant(1, 1, scale), {a}), scale_(scale), a_(*a) {}

  void multiply(const View& v, const View& out) const override {
    a_.multiply(v, out);
    rescale(backend(), scale_, out);
  }
  void diagonal(const View& out) const override { copy_scaled(backend(), scale_, a_.diagonal_vector(), out); }
  void add_to(double scale, const View& out) const override { a_.add_to(scale * scale_, out); }
  void add_summands(double scale, Summands& sum) const override {
    if (scale_ > 0) a_.add_summands(scale * scale_, sum);
  }
  void add_factors(Summands::Product& product) const override {
    product.scale *= scale_;
    a_.add_factors(product);
  }

  bool is_iterative() const override { return a_.is_iterative(); }
  const CholeskyFactor* cholesky() const override { return nullptr; }
  DeviceMatrix solve(const View& b, const ProgressCallback& progress) const override {
    return scaled(1 / positive_scale(), a_.solve(b, progress));
  }
  LogDeterminant log_determinant(const ProgressCallback& progress) const override {
    const double shift = static_cast<double>(size()) * std::log(positive_scale());
    const LogDeterminant inner = a_.log_determinant(progress);
    return {inner.value + shift, inner.standard_error};
  }
  DeviceMatrix inverse_diagonal() const override {
    return scaled(1 / positive_scale(), a_.inverse_diagonal());
  }
  Size root_size() const override { return a_.root_size(); }
  DeviceMatrix root_times(const View& z, const ProgressCallback& progress) const override {
    return scaled(std::sqrt(scale_), a_.root_times(z, progress));
  }

  OperatorPtr rebuilt(const Placement& placement, std::span<const double> values) const override {
    return scaled_node(values[0], rebuilt_parts(placement, values)[0]);
  }
  void contract(const View& u, const View& v, std::span<double> gradient) const override {
    gradient[0] = total_dot(backend(), u, a_.times(v));
    a_.contract(u, v, gradient.subspan(1));
    multiply_entries(gradient.subspan(1), scale_);
  }

 private:
  double positive_scale() const {
    if (scale_ == 0) throw_singular_operator(0);
    return scale_;
  }
  DeviceMatrix scaled(double factor, DeviceMatrix v) const {
    rescale(backend(), factor, v);
    return v;
  }

  double scale_;
  const OperatorNode& a_;
};

class SumNode : public OperatorNode {
 public:
  SumNode(const Placement& placement, const std::vector<OperatorPtr>& terms)
      : OperatorNode(placement, terms[0]->size(), {}, terms) {}

  void multiply(const View& v, const View& out) const override {
    parts()[0]->multiply(v, out);
    for (const OperatorPtr& term : std::span(parts()).subspan(1)) add(backend(), 1, term->times(v), out);
  }
  void diagonal(const View& out) const override {
    set(backend(), out, 0);
    for (const OperatorPtr& term : parts()) add(backend(), 1, term->diagonal_vector(), out);
  }
  void add_to(double scale, const View& out) const override {
    for (const OperatorPtr& term : parts()) term->add_to(scale, out);
  }
  void add_summands(double scale, Summands& sum) const override {
    for (const OperatorPtr& term : parts()) term->add_summands(scale, sum);
  }

  Size root_size() const override {
    if (!joins_roots()) return size();
    Size total = 0;
    for (const OperatorPtr& term : parts()) total += term->root_size();
    return total;
  }
  DeviceMatrix root_times(const View& z, const ProgressCallback& progress) const override {
    if (!joins_roots()) return OperatorNode::root_times(z, progress);
    DeviceMatrix result = filled(backend(), real(), size(), z.cols, 0);
    Size first = 0;
    for (const OperatorPtr& term : parts()) {
      const Size count = term->root_size();
      if (count > 0) add(backend(), 1, term->root_times(z.row_range(first, count), progress), result);
      first += count;
    }
    return result;
  }

  OperatorPtr rebuilt(const Placement& placement, std::span<const double> values) const override {
    return sum_node(placement, rebuilt_parts(placement, values));
  }
  void contract(const View& u, const View& v, std::span<double> gradient) const override {
    for (const OperatorPtr& term : parts()) {
      term->contract(u, v, gradient.first(term->parameter_count()));
      gradient = gradient.subspan(term->parameter_count());
    }
  }

 private:
  // Terms that all have structure keep it: R = [R₁ R₂ …].
  bool joins_roots() const {
    return joins_roots_.get([&] {
      return std::ranges::all_of(summands().products,
                                 [](const auto& term) { return term.factors.size() > 1; });
    });
  }

  Lazy<bool> joins_roots_;
};

// Axis 0 is the right factor's.
class KroneckerNode : public OperatorNode {
 public:
  KroneckerNode(const Placement& placement, Size size, std::vector<OperatorPtr> factors)
      : OperatorNode(placement, size, {}, std::move(factors)), shape_{factor(0).size(), factor(1).size()} {}

  void multiply(const View& v, const View& out) const override {
    copy(backend(),
         apply(shape_, v, [&](std::size_t axis, const View& in) { return factor(axis).times(in); }), out);
  }
  void diagonal(const View& out) const override {
    outer(factor(0).diagonal_vector(), factor(1).diagonal_vector(), out);
  }
  void add_summands(double scale, Summands& sum) const override {
    const std::array of_factors{factor(0).summands(), factor(1).summands()};
    if (!std::ranges::all_of(of_factors, &Summands::is_diagonal))
      return OperatorNode::add_summands(scale, sum);
    sum.diagonal += scale * outer_product(std::array{of_factors[0].diagonal, of_factors[1].diagonal});
  }
  void add_factors(Summands::Product& product) const override {
    factor(0).add_factors(product);
    factor(1).add_factors(product);
  }

  bool is_iterative() const override { return factor(0).is_iterative() || factor(1).is_iterative(); }
  const CholeskyFactor* cholesky() const override { return nullptr; }
  DeviceMatrix solve(const View& b, const ProgressCallback& progress) const override {
    return apply(shape_, b,
                 [&](std::size_t axis, const View& in) { return factor(axis).solve(in, progress); });
  }
  LogDeterminant log_determinant(const ProgressCallback& progress) const override {
    LogDeterminant total;
    for (const std::size_t axis : {0, 1}) {
      const LogDeterminant own = factor(axis).log_determinant(progress);
      const auto repeats = static_cast<double>(shape_[1 - axis]);
      total.value += repeats * own.value;
      total.standard_error += repeats * own.standard_error;  // Their probes may be the same
    }
    return total;
  }
  DeviceMatrix inverse_diagonal() const override {
    DeviceMatrix result(backend(), real(), size());
    outer(factor(0).inverse_diagonal(), factor(1).inverse_diagonal(), result);
    return result;
  }
  Size root_size() const override { return size() == 0 ? 0 : factor(0).root_size() * factor(1).root_size(); }
  DeviceMatrix root_times(const View& z, const ProgressCallback& progress) const override {
    return apply({factor(0).root_size(), factor(1).root_size()}, z,
                 [&](std::size_t axis, const View& in) { return factor(axis).root_times(in, progress); });
  }

  OperatorPtr rebuilt(const Placement& placement, std::span<const double> values) const override {
    return kronecker_node(placement, rebuilt_parts(placement, values));
  }
  // For one factor the sum is a bilinear form too, once the other has been applied to V.
  void contract(const View& u, const View& v, std::span<double> gradient) const override {
    for (const std::size_t own : {1, 0}) {
      const DeviceMatrix applied = apply(shape_, v, [&](std::size_t axis, const View& in) {
        return axis == own ? cloned(backend(), in) : factor(axis).times(in);
      });
      factor(own).contract(unfolded(backend(), shape_, own, u), unfolded(backend(), shape_, own, applied),
                           gradient.first(factor(own).parameter_count()));
      gradient = gradient.subspan(factor(own).parameter_count());
    }
  }

 private:
  const OperatorNode& factor(std::size_t axis) const { return *parts()[1 - axis]; }
  DeviceMatrix apply(const Shape& from, const View& v,
                     const std::function<DeviceMatrix(std::size_t, const View&)>& act) const {
    return along_axes(backend(), from, shape_, v, [&](std::size_t axis, const View& in, const View& out) {
      copy(backend(), act(axis, in).t(), out);
    });
  }
  void outer(const View& fast, const View& slow, const View& out) const {
    multiply_elementwise(backend(), fast, slow.t(), reshaped(out, shape_[0], shape_[1]));
  }

  Shape shape_;
};

class InverseNode : public OperatorNode {
 public:
  explicit InverseNode(const OperatorPtr& a) : OperatorNode(a->placement(), a->size(), {}, {a}), a_(*a) {
    if (size() > 0 && !a_.is_iterative()) a_.log_determinant({});  // Throws if there is no inverse
  }

  bool is_matrix_free() const override { return a_.is_iterative(); }
  void multiply(const View& v, const View& out) const override { copy(backend(), a_.solve(v, {}), out); }
  void diagonal(const View& out) const override {
    copy(backend(), diagonal_.get([&] { return a_.inverse_diagonal(); }), out);
  }
  void add_summands(double scale, Summands& sum) const override {
    const Summands inner = a_.summands();
    if (!inner.is_diagonal()) return OperatorNode::add_summands(scale, sum);
    sum.diagonal += scale * inner.diagonal.cwiseInverse();
  }

  bool is_iterative() const override { return a_.is_iterative(); }
  const CholeskyFactor* cholesky() const override { return nullptr; }
  DeviceMatrix solve(const View& b, const ProgressCallback& /*progress*/) const override {
    return a_.times(b);
  }
  LogDeterminant log_determinant(const ProgressCallback& progress) const override {
    const LogDeterminant inner = a_.log_determinant(progress);
    return {-inner.value, inner.standard_error};
  }
  DeviceMatrix inverse_diagonal() const override { return a_.diagonal_vector(); }
  // A⁻¹R (A⁻¹R)ᵀ = A⁻¹. An iterative R's small absolute error would be magnified, so that is refused.
  Size root_size() const override { return a_.root_size(); }
  DeviceMatrix root_times(const View& z, const ProgressCallback& progress) const override {
    if (a_.is_iterative()) {
      throw Unsupported("the inverse of an iterative operator has no square root; use the cholesky solver");
    }
    return a_.solve(a_.root_times(z, progress), progress);
  }

  OperatorPtr rebuilt(const Placement& placement, std::span<const double> values) const override {
    return inverse_node(rebuilt_parts(placement, values)[0]);
  }
  void contract(const View& u, const View& v, std::span<double> gradient) const override {
    a_.contract(a_.solve(u, {}), a_.solve(v, {}), gradient);
    multiply_entries(gradient, -1);
  }

 private:
  const OperatorNode& a_;
  Lazy<DeviceMatrix> diagonal_;
};

}  // namespace

OperatorPtr scaled_node(double scale, const OperatorPtr& a) {
  if (!std::isfinite(scale) || scale < 0) {
    throw InvalidArgument(fmt::format("an operator's scale must be finite and at least 0, but is {}", scale));
  }
  check_magnitude(a->placement(), "the scale", scale);
  return std::make_shared<ScaledNode>(scale, a);
}

OperatorPtr sum_node(const Placement& placement, const std::vector<OperatorPtr>& terms) {
  std::vector<OperatorPtr> flat;
  for (const OperatorPtr& term : terms) {
    if (term->size() != terms[0]->size()) {
      throw InvalidArgument(
          fmt::format("operators of {} and {} rows cannot be added", terms[0]->size(), term->size()));
    }
    if (dynamic_cast<const SumNode*>(term.get()) == nullptr) {
      flat.push_back(term);
    } else {
      flat.insert(flat.end(), term->parts().begin(), term->parts().end());
    }
  }
  return std::make_shared<SumNode>(placement, flat);
}

Size kronecker_size(Size left, Size right) {
  constexpr double kMostRows = 0x1p40;
  if (static_cast<double>(left) * static_cast<double>(right) <= kMostRows) return left * right;
  throw InvalidArgument(fmt::format("the Kronecker product of {} and {} rows is too large", left, right));
}

OperatorPtr kronecker_node(const Placement& placement, std::vector<OperatorPtr> left_and_right) {
  const Size size = kronecker_size(left_and_right[0]->size(), left_and_right[1]->size());
  return std::make_shared<KroneckerNode>(placement, size, std::move(left_and_right));
}

OperatorPtr inverse_node(const OperatorPtr& a) {
  if (dynamic_cast<const InverseNode*>(a.get()) != nullptr) return a->parts()[0];
  return std::make_shared<InverseNode>(a);
}

}  // namespace krig::detail
