#pragma once

// The tree behind a CovarianceOperator. No method is called with an empty operator or block.

#include <memory>
#include <span>
#include <vector>

#include "backend/matrices.hpp"
#include "core/lazy.hpp"
#include "krig/operators.hpp"
#include "solvers/factorised.hpp"
#include "solvers/operator.hpp"

namespace krig::detail {

class KernelOperator;
class OperatorNode;
using OperatorPtr = std::shared_ptr<const OperatorNode>;

// Where and how a node computes. All the nodes of a tree share the back end, precision and solver.
struct Placement {
  Backend* backend;
  Real real;
  Options options;  // As they were asked for, without the callback
};

// An operator as a sum, sorted by structure.
struct Summands {
  struct LowRank {
    double scale;
    View root;
  };
  struct Product {
    double scale;
    std::vector<const OperatorNode*>
        factors;  // The fastest axis first; just one if it is no Kronecker product
  };
  Vector diagonal;
  std::vector<LowRank> low_rank{};
  std::vector<Product> products{};

  bool is_diagonal() const { return low_rank.empty() && products.empty(); }
};

class OperatorNode : public Operator {
 public:
  const Placement& placement() const { return placement_; }

  Size parameter_count() const { return parameter_count_; }
  // By default a node's own come before its parts'.
  virtual void get_parameters(std::span<double> out) const;
  // The same expression with these parameters. Throws InvalidArgument for one out of range.
  virtual OperatorPtr rebuilt(const Placement& placement, std::span<const double> values) const = 0;
  // gradient (parameter_count) = the derivatives of Σ uᵢᵀ A vᵢ. It waits.
  virtual void contract(const View& u, const View& v, std::span<double> gradient) const = 0;

  // Whether a part of it must not be stored.
  virtual bool is_matrix_free() const;
  // Null unless the node is a kernel.
  virtual const KernelOperator* kernel_operator() const { return nullptr; }
  // out (n × n) += scale A.
  virtual void add_to(double scale, const View& out) const;
  DeviceMatrix dense() const;
  DeviceMatrix diagonal_vector() const;
  // Adds scale A to a sum, and multiplies a Kronecker product by A on its slow side.
  virtual void add_summands(double scale, Summands& sum) const;
  virtual void add_factors(Summands::Product& product) const { product.factors.push_back(this); }
  Summands summands() const;

  // Unless a node knows better, these use the solver that suits its summands.
  virtual bool is_iterative() const;
  virtual DeviceMatrix solve(const View& b, const ProgressCallback& progress) const;
  virtual LogDeterminant log_determinant(const ProgressCallback& progress) const;
  virtual DeviceMatrix inverse_diagonal() const;
  // Null unless solve() goes through a Cholesky factor of this very matrix.
  virtual const CholeskyFactor* cholesky() const { return solver().cholesky(); }
  // And these a square root of n columns.
  virtual Size root_size() const { return size(); }
  virtual DeviceMatrix root_times(const View& z, const ProgressCallback& progress) const;

  // For a posterior covariance, the variances that its rounding error is a share of. Otherwise empty.
  virtual Vector prior_variances() const { return {}; }
  // For a new node whose matrix is already factorised elsewhere.
  void share_solver(FactorisedPtr solver) const;

  const std::vector<OperatorPtr>& parts() const { return parts_; }
  int depth() const { return depth_; }

 protected:
  OperatorNode(Placement placement, Size size, Matrix own_parameters, std::vector<OperatorPtr> parts = {});

  const Matrix& own_parameters() const { return own_parameters_; }
  // The parts with the values after the node's own.
  std::vector<OperatorPtr> rebuilt_parts(const Placement& placement, std::span<const double> values) const;

  const FactorisedCovariance& solver() const;
  // Null until something has needed it.
  FactorisedPtr solver_if_made() const;
  virtual FactorisedPtr make_solver() const;

 private:
  Placement placement_;
  Matrix own_parameters_;
  std::vector<OperatorPtr> parts_;
  Size parameter_count_;
  int depth_ = 1;
  Lazy<FactorisedPtr> solver_;
};

// A kernel's matrix is stored, or evaluated in each product. `on_demand` lets a solver store it all the same.
enum class KernelStorage { stored, on_demand, matrix_free };

// The public functions of the same names say what these take and throw.
OperatorPtr kernel_node(const Placement& placement, const Kernel& kernel, std::shared_ptr<const Matrix> x,
                        KernelStorage storage);
OperatorPtr dense_node(const Placement& placement, const MatrixRef& a, std::string_view name = "a");
OperatorPtr diagonal_node(const Placement& placement, const MatrixRef& variances);
OperatorPtr identity_node(const Placement& placement, Size size);
OperatorPtr low_rank_node(const Placement& placement, const MatrixRef& root);
OperatorPtr scaled_node(double scale, const OperatorPtr& a);
OperatorPtr sum_node(const Placement& placement, const std::vector<OperatorPtr>& terms);
OperatorPtr kronecker_node(const Placement& placement, std::vector<OperatorPtr> left_and_right);
OperatorPtr inverse_node(const OperatorPtr& a);
OperatorPtr bordered_node(const OperatorPtr& a, const MatrixRef& cross, const MatrixRef& corner);
Size kronecker_size(Size left, Size right);

// The public value of a node, and its node.
CovarianceOperator operator_of(OperatorPtr node);
const OperatorPtr& node_of(const CovarianceOperator& a);
// Chooses the device for an operator of this many rows.
Placement placement_for(Options options, Size rows);
Placement placement_for(Options options, Size rows, const Kernel& kernel);

Vector all_parameters(const OperatorNode& node);
// The same operator in another place.
OperatorPtr moved(const OperatorNode& node, const Placement& placement);
// Throws Unsupported in float32 if the largest magnitude of a matrix is too far from 1.
void check_magnitude(const Placement& placement, std::string_view name, double largest);

}  // namespace krig::detail
