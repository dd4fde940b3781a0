#include "support/models.hpp"

namespace krig::test {

Matrix Model::points(Index rows, unsigned seed) const {
  Matrix x = uniform(rows, columns, seed);
  for (Index i = 0; labels > 0 && i < rows; ++i) x(i, columns - 1) = static_cast<double>((i + seed) % labels);
  return x;
}

Matrix Model::differences_by_points(const std::function<double(const Matrix&)>& f, const Matrix& x) const {
  const Index free = columns - (labels > 0 ? 1 : 0);
  Matrix gradient = Matrix::Zero(x.rows(), columns);
  Matrix whole = x;
  const auto of_part = [&](const Matrix& part) {
    whole.leftCols(free) = part;
    return f(whole);
  };
  gradient.leftCols(free) = differences(of_part, x.leftCols(free));
  return gradient;
}

std::vector<Model> gaussian_models() {
  const auto plain = [](const std::string& text, Index columns = 2, int labels = 0) {
    return Model{text, GP(Kernel::parse(text), GaussianLikelihood(0.1), Mean::constant(0.3)), columns,
                 labels};
  };
  const Kernel kernel = Kernel::parse("1.3 * matern(nu=2.5, lengthscale=[0.7, 1.1])");
  const Mean squares =
      Mean::function("squares", {[](const MatrixRef& x) { return Vector(x.rowwise().squaredNorm()); },
                                 [](const MatrixRef& x) { return Matrix(2 * x); }});
  const NoiseShape shape{Vector::Constant(2, -1), Vector::Constant(2, 1), 0.5 * normal(10, 2, 5)};
  return {plain("1.3 * rbf(lengthscale=0.6)", 1),
          plain("0.8 * matern(nu=1.5, lengthscale=[0.7, 1.1, 2]) + 0.2 * linear() + constant(value=0.4)", 3),
          plain("(rq(lengthscale=0.8, alpha=1.5) + 0.1 * polynomial(degree=3, offset=1)) * "
                "periodic(lengthscale=[1.2], period=[1.7], dims=[1])"),
          plain("0.7 * matern(nu=3.7, lengthscale=0.9) + 0.5 * wendland(lengthscale=[1.5, 2]) * "
                "cosine(period=[3, 4])"),
          plain("0.9 * matern(lengthscale=[0.6, 1.4], angle=25)"),
          plain("rq(lengthscale=[0.6, 1.4, 0.9], alpha=2, angle=[25, -40, 10]) + 0.3 * rbf(lengthscale=[2, "
                "1, 3], angle=70)",
                3),
          plain("1.2 * matern(nu=1.5, lengthscale=[0.6, 0.9], radius=50)"),
          plain("1.1 * rbf(lengthscale=0.7, dims=[0]) * categorical(lengthscale=0.8, dims=[1])", 2, 3),
          plain("1.2 * rbf(lengthscale=[0.8, 1.1], derivative=2)", 3, 3),
          plain("1.2 * matern(lengthscale=[1.8, 1.5], derivative=2) + constant(value=0.5)", 3, 3),
          {"outputs",
           GP(Kernel::parse("rbf(lengthscale=0.7) * coregional(outputs=2, w=[0.9, -0.6], kappa=[0.3, 0.4])"),
              GaussianLikelihood({0.1, 0.2}), Mean::constant({0.5, -1})),
           2, 2},
          {"linear mean", GP(kernel, GaussianLikelihood(0.1), Mean::linear())},
          {"quadratic mean", GP(kernel, GaussianLikelihood(0.1), Mean::quadratic())},
          {"mean function", GP(kernel, GaussianLikelihood(0.1), squares)},
          {"heteroskedastic", GP(kernel, HeteroskedasticLikelihood(0.1, shape), Mean::zero())}};
}

GP with_parameter_values(const GP& gp, const Vector& values) {
  const double* next = values.data();
  const auto take = [&](std::size_t count) {
    next += count;
    return std::vector(next - count, next);
  };
  const auto like = [&](const Value& value) {
    return value.is_list() ? Value(take(value.numbers().size())) : Value(take(1)[0]);
  };
  const Kernel kernel = gp.kernel().with_parameters(take(gp.kernel().parameters().size()));
  Likelihood likelihood = gp.likelihood();
  if (likelihood.noise().is_given()) {
    const Value noise = like(likelihood.noise());
    NoiseShape shape = likelihood.noise_shape();
    std::ranges::copy(take(shape.weights.size()), shape.weights.data());
    if (likelihood.kind() == Likelihood::Kind::student_t) {
      likelihood = StudentTLikelihood(noise, take(1)[0]);
    } else if (likelihood.kind() == Likelihood::Kind::heteroskedastic) {
      likelihood = HeteroskedasticLikelihood(noise, shape);
    } else {
      likelihood = GaussianLikelihood(noise);
    }
  }
  if (likelihood.dispersion().is_given()) likelihood = NegativeBinomialLikelihood(take(1)[0]);
  const Mean mean = gp.mean().value().is_given() ? Mean::constant(like(gp.mean().value())) : gp.mean();
  if (gp.inducing_count() > 0) {
    Matrix points = gp.inducing_points();
    std::ranges::copy(take(points.size()), points.data());
    return VariationalGP(kernel, likelihood, points, mean);
  }
  if (gp.requested_method() == Method::variational) return VariationalGP(kernel, likelihood, mean);
  return gp.requested_method() ? LaplaceGP(kernel, likelihood, mean) : GP(kernel, likelihood, mean);
}

}  // namespace krig::test
