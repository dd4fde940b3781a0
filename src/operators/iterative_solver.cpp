// An operator that is too large to store, by conjugate gradients.

#include "core/checks.hpp"
#include "operators/operator_solver.hpp"
#include "solvers/cg/cg_solver.hpp"

namespace krig::detail {
namespace {

OperatorPtr float64_twin(const OperatorNode& node) {
  Placement placement = node.placement();
  placement.real = Real::f64;
  return moved(node, placement);
}

class OperatorSystem final : public CgSolver {
 public:
  explicit OperatorSystem(const OperatorNode& node)
      : CgSolver(node.backend(), node.size(), node.placement().options.iterative,
                 node.placement().options.seed),
        node_(node),
        twin_(node.real() == Real::f32 ? float64_twin(node) : nullptr),
        exact_(twin_ ? *twin_ : node),
        summands_(exact_.summands()) {}

  const Operator& matrix() const override { return exact_; }
  const Operator* float32_matrix() const override { return twin_ ? &node_ : nullptr; }

 private:
  bool has_true_noise() const override { return summands_.diagonal.minCoeff() > 0; }

  // The kernel is the largest one in the sum.
  Terms terms() const override {
    const Vector diagonal = downloaded(backend(), exact_.diagonal_vector());
    check_result(diagonal);
    if (Index row = 0; diagonal.minCoeff(&row) <= 0) throw_singular_operator(row);
    Terms result{nullptr, 1, Vector::Zero(diagonal.size()),
                 has_true_noise() ? summands_.diagonal : Vector(1e-8 * diagonal), diagonal};
    for (const Summands::Product& term : summands_.products) {
      if (term.factors.size() > 1 || term.factors[0]->kernel_operator() == nullptr) continue;
      Vector own = term.scale * downloaded(backend(), term.factors[0]->diagonal_vector());
      if (own.sum() <= result.prior.sum()) continue;
      result.kernel = term.factors[0]->kernel_operator();
      result.scale = term.scale;
      result.prior = std::move(own);
    }
    return result;
  }

  const OperatorNode& node_;
  OperatorPtr twin_;
  const OperatorNode& exact_;
  Summands summands_;
};

}  // namespace

FactorisedPtr iterative_solver(const OperatorNode& node) {
  if (node.placement().options.iterative.communicator)
    throw Unsupported("an operator cannot be split over processes");
  return std::make_shared<OperatorSystem>(node);
}

}  // namespace krig::detail
