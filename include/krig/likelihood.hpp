#pragma once

#include "krig/export.hpp"
#include "krig/matrix.hpp"
#include "krig/operators.hpp"
#include "krig/parameter.hpp"

namespace krig {

/// How log noise varies with the inputs: for each column, smooth bumps spread evenly over a range.
struct NoiseShape {
  Vector lower{};    ///< d × 1
  Vector upper{};    ///< d × 1; a column with upper = lower has no effect
  Matrix weights{};  ///< 10 × d, a row for each bump
};

/// How observations arise from the latent function f. The classes below make one, and throw
/// InvalidArgument for a value out of range. Noise is always a variance.
class KRIG_API Likelihood {
 public:
  enum class Kind {
    gaussian,
    heteroskedastic,
    student_t,
    bernoulli,
    poisson,
    negative_binomial,
    softmax,
    robust_max
  };

  Kind kind() const { return kind_; }
  /// Whether observations are f plus Gaussian noise, so that inference is exact.
  bool is_gaussian() const { return kind_ == Kind::gaussian || kind_ == Kind::heteroskedastic; }
  /// With per-row noise this is the fixed variance of new observations. Labels and counts have none.
  const Value& noise() const { return noise_; }
  bool is_per_row() const { return row_noise_.size() > 0; }
  /// Whether added rows must bring their own noise, in which case noise() is the rows' average.
  bool needs_row_noise() const { return needs_row_noise_; }
  /// Empty unless is_per_row().
  const Vector& row_noise() const { return row_noise_; }
  /// For Student-t.
  const Value& degrees_of_freedom() const { return degrees_of_freedom_; }
  /// For heteroskedastic noise; empty until it is learned.
  const NoiseShape& noise_shape() const { return noise_shape_; }
  /// For the negative binomial.
  const Value& dispersion() const { return dispersion_; }
  /// Whether there is a latent function for each class: softmax and robust-max.
  bool is_multiclass() const { return kind_ == Kind::softmax || kind_ == Kind::robust_max; }
  /// For those; 0 while it is left to the data.
  Index classes() const { return classes_; }
  /// For robust-max.
  double epsilon() const { return epsilon_; }

  /// The covariance of the noise on n rows: noise() × I, or diag(row_noise()). Those numbers are its
  /// parameters. Throws Unsupported unless is_gaussian(), and InvalidArgument if the noise is left out or
  /// depends on the rows' inputs, for which there is GP::covariance.
  CovarianceOperator noise_operator(Index n, const Options& options = {}) const;

 protected:
  Likelihood(Kind kind, Value noise, Value degrees_of_freedom = {}, Vector row_noise = {},
             NoiseShape noise_shape = {});

 private:
  friend class NegativeBinomialLikelihood;
  friend class SoftmaxLikelihood;
  friend class RobustMaxLikelihood;
  Kind kind_;
  bool needs_row_noise_;
  Value noise_;
  Value degrees_of_freedom_;
  Vector row_noise_;
  NoiseShape noise_shape_;
  Value dispersion_;
  Index classes_ = 0;
  double epsilon_ = 0;
};

/// y = f + independent Gaussian noise.
class KRIG_API GaussianLikelihood : public Likelihood {
 public:
  /// Left out, a number of at least 0, or a list with one for each output or derivative.
  explicit GaussianLikelihood(Value noise = {}) : Likelihood(Kind::gaussian, std::move(noise)) {}
  /// A known variance for each row (n × 1), which a fit leaves as it is. Later rows that bring none get
  /// `default_noise`, and are refused if that is left out.
  static GaussianLikelihood per_row(const MatrixRef& noise, const Value& default_noise = {});

 private:
  using Likelihood::Likelihood;
};

/// Gaussian noise of variance noise × exp(shape(x)), where a fit learns the shape.
class KRIG_API HeteroskedasticLikelihood : public Likelihood {
 public:
  explicit HeteroskedasticLikelihood(Value noise = {}, NoiseShape shape = {})
      : Likelihood(Kind::heteroskedastic, std::move(noise), {}, {}, std::move(shape)) {}
};

/// y = f + √noise × t, which tolerates outliers. The degrees of freedom exceed 2.
class KRIG_API StudentTLikelihood : public Likelihood {
 public:
  explicit StudentTLikelihood(Value noise = {}, Value degrees_of_freedom = {})
      : Likelihood(Kind::student_t, std::move(noise), std::move(degrees_of_freedom)) {}
};

/// Labels 0 and 1, with P(1) = 1 / (1 + exp(−f)).
class KRIG_API BernoulliLikelihood : public Likelihood {
 public:
  BernoulliLikelihood() : Likelihood(Kind::bernoulli, {}) {}
};

/// Counts with rate exp(f). Mean::with_exposure gives them an exposure.
class KRIG_API PoissonLikelihood : public Likelihood {
 public:
  PoissonLikelihood() : Likelihood(Kind::poisson, {}) {}
};

/// Overdispersed counts, with mean μ = exp(f) and variance μ + dispersion × μ². The dispersion lies from 1e-6
/// to 1e3.
class KRIG_API NegativeBinomialLikelihood : public Likelihood {
 public:
  explicit NegativeBinomialLikelihood(Value dispersion = {});
};

/// Labels 0 to classes − 1, with P(c) in proportion to exp(f_c). The latent functions share the kernel. There
/// are from 2 to 1,000 classes; 0 takes the largest label + 1.
class KRIG_API SoftmaxLikelihood : public Likelihood {
 public:
  explicit SoftmaxLikelihood(Index classes = 0);
};

/// The same labels, where the largest f_c has probability 1 − epsilon, and the others share the rest.
class KRIG_API RobustMaxLikelihood : public Likelihood {
 public:
  explicit RobustMaxLikelihood(Index classes = 0, double epsilon = 1e-3);
};

}  // namespace krig
