// [A C; Cᵀ D], for an operator A of n rows and a border of q. A is never a bordered node itself.

#include <mutex>

#include "core/checks.hpp"
#include "operators/operator_solver.hpp"
#include "operators/schur_solver.hpp"
#include "solvers/cholesky/factor.hpp"

namespace krig::detail {
namespace {

class BorderedNode final : public OperatorNode {
 public:
  // `leading` is null, or the Cholesky factor of at least the first n rows.
  BorderedNode(const OperatorPtr& a, Matrix cross, const OperatorPtr& corner, FactorisedPtr leading)
      : OperatorNode(a->placement(), a->size() + corner->size(), std::move(cross), {a, corner}),
        a_(*a),
        corner_(*corner),
        n_(a->size()),
        q_(corner->size()),
        cross_(uploaded(backend(), real(), view_of(own_parameters()))),
        leading_(std::move(leading)) {}

  // With both borders as one, so that a long chain of them is not deep and keeps one factor alive.
  OperatorPtr widened(const MatrixRef& cross, const OperatorNode& corner) const {
    const Size q = corner.size();
    Matrix crosses(n_, q_ + q);
    crosses << own_parameters(), cross.topRows(n_);
    Matrix corners(q_ + q, q_ + q);
    corners << all_parameters(corner_).reshaped(q_, q_), cross.bottomRows(q_),
        cross.bottomRows(q_).transpose(), all_parameters(corner).reshaped(q, q);
    const FactorisedPtr own = solver_if_made();
    return std::make_shared<BorderedNode>(parts()[0], std::move(crosses), dense_node(placement(), corners),
                                          own && own->cholesky() != nullptr ? own : leading());
  }

  void multiply(const View& v, const View& out) const override {
    const DeviceMatrix first = cloned(backend(), top(v));
    copy(backend(), a_.times(first), top(out));
    backend().gemm(1, cross_, bottom(v), 1, top(out));
    corner_.multiply(bottom(v), bottom(out));
    backend().gemm(1, cross_.t(), first, 1, bottom(out));
  }
  void diagonal(const View& out) const override {
    a_.diagonal(top(out));
    corner_.diagonal(bottom(out));
  }
  void add_to(double scale, const View& out) const override {
    a_.add_to(scale, out.block(0, 0, n_, n_));
    add(backend(), scale, cross_, out.block(0, n_, n_, q_));
    add(backend(), scale, cross_.t(), out.block(n_, 0, q_, n_));
    corner_.add_to(scale, out.block(n_, n_, q_, q_));
  }
  Size root_size() const override {
    const auto* schur = dynamic_cast<const SchurSolver*>(&solver());
    return schur != nullptr ? schur->root_size() : size();
  }

  // The parameters are A's, then C, then D.
  void get_parameters(std::span<double> out) const override {
    a_.get_parameters(out.first(a_.parameter_count()));
    std::ranges::copy(own_parameters().reshaped(), out.begin() + a_.parameter_count());
    corner_.get_parameters(out.last(q_ * q_));
  }
  OperatorPtr rebuilt(const Placement& placement, std::span<const double> values) const override {
    const double* const border = values.data() + a_.parameter_count();
    return bordered_node(a_.rebuilt(placement, values.first(a_.parameter_count())),
                         Eigen::Map<const Matrix>(border, n_, q_),
                         Eigen::Map<const Matrix>(border + n_ * q_, q_, q_));
  }
  // By C it is U₁V₂ᵀ + V₁U₂ᵀ.
  void contract(const View& u, const View& v, std::span<double> gradient) const override {
    a_.contract(cloned(backend(), top(u)), cloned(backend(), top(v)), gradient.first(a_.parameter_count()));
    const DeviceMatrix by_cross = product(backend(), top(u), bottom(v).t());
    backend().gemm(1, top(v), bottom(u).t(), 1, by_cross);
    download(backend(), {{by_cross, host_view(gradient.data() + a_.parameter_count(), n_, q_)}});
    corner_.contract(bottom(u), bottom(v), gradient.last(q_ * q_));
  }

 private:
  View top(const View& v) const { return v.row_range(0, n_); }
  View bottom(const View& v) const { return v.row_range(n_, q_); }
  FactorisedPtr leading() const {
    const std::lock_guard lock(mutex_);
    return leading_;
  }

  FactorisedPtr make_solver() const override {
    if (const FactorisedPtr known = leading()) {
      FactorisedPtr result = extended(*known->cholesky());
      const std::lock_guard lock(mutex_);
      leading_ = nullptr;
      return result;
    }
    if (a_.is_iterative()) return iterative_solver(*this);
    if (const CholeskyFactor* factor = a_.cholesky()) return extended(*factor);
    try {
      auto schur = std::make_shared<SchurSolver>(a_, cross_, corner_.dense());
      return schur->report().failed() ? singular_solver(*this, n_ + schur->report().pivot()) : schur;
    } catch (const NotPositiveDefinite& singular_a) {
      return singular_solver(*this, singular_a.pivot());
    }
  }

  // The factor of all the rows, from that of the first ones.
  FactorisedPtr extended(const CholeskyFactor& known) const {
    const Size done = known.rows() - n_;
    const Size rest = q_ - done;
    const DeviceMatrix corner = corner_.dense();
    DeviceMatrix cross(backend(), real(), known.rows(), rest);
    copy(backend(), cross_.col_range(done, rest), top(cross));
    copy(backend(), corner.block(0, done, done, rest), cross.row_range(n_, done));

    auto factor = std::make_shared<CholeskyFactor>(known.with_capacity(size()));
    const CholeskyFactor::Border border = factor->queue_border(std::move(cross), [&](const View& out) {
      copy(backend(), corner.block(done, done, rest, rest), out);
    });
    Factorisation report;
    download(backend(), {{border.report, report.host()}});
    if (report.failed()) return singular_solver(*this, known.rows() + report.pivot());
    factor->accept(border, report, /*least_eigenvalue=*/0);
    return factor;
  }

  const OperatorNode& a_;
  const OperatorNode& corner_;
  Size n_;
  Size q_;
  DeviceMatrix cross_;
  mutable AbandonableMutex mutex_;
  mutable FactorisedPtr leading_;  // Given up once this node has its own solver
};

}  // namespace

OperatorPtr bordered_node(const OperatorPtr& a, const MatrixRef& cross, const MatrixRef& corner) {
  check_matrix("cross", cross, a->size(), kAnySize);
  check_shape("corner", corner, cross.cols(), cross.cols());
  if (cross.cols() == 0) return a;
  OperatorPtr of_corner = dense_node(a->placement(), corner, "corner");
  if (a->size() == 0) return of_corner;
  // Entries that are small beside the diagonal do no harm.
  check_magnitude(a->placement(), "cross", std::max(cross.cwiseAbs().maxCoeff(), corner.maxCoeff()));
  if (const auto* inner = dynamic_cast<const BorderedNode*>(a.get()))
    return inner->widened(cross, *of_corner);
  return std::make_shared<BorderedNode>(a, cross, of_corner, nullptr);
}

}  // namespace krig::detail
