#include "functions.hpp"

namespace krig::python {

template <>
struct Convert<MeanFunction> {
  static MeanFunction read(nb::handle object, const char* /*name*/) {
    MeanFunction function{.value =
                              calling<Vector>(nb::getattr(object, "value"), "the mean function's result")};
    const nb::object gradient = nb::getattr(object, "gradient");
    if (!gradient.is_none()) function.gradient = calling<Matrix>(gradient, "the mean function's gradient");
    return function;
  }

  // The Python callables behind it, or None for each that it does not have.
  static nb::object write(const MeanFunction& function) {
    return nb::make_tuple(callable_of(function.value), callable_of(function.gradient));
  }

 private:
  template <class Result>
  struct Calling {
    Result operator()(const MatrixRef& x) const {
      const nb::gil_scoped_acquire gil;
      return python::read<Result>(nb::handle(callable.get())(python::write<Matrix>(x)), name);
    }
    std::shared_ptr<PyObject> callable;
    const char* name;
  };

  // The library calls, copies and drops the result on any thread, and may do so after Python has ended.
  template <class Result>
  static Calling<Result> calling(nb::handle callable, const char* name) {
    const auto drop = [](PyObject* held) {
      if (!nb::is_alive()) return;
      const nb::gil_scoped_acquire gil;
      if (gil.is_valid()) Py_DECREF(held);
    };
    return {{callable.inc_ref().ptr(), drop}, name};
  }
  template <class Result>
  static nb::object callable_of(const std::function<Result(const MatrixRef&)>& function) {
    const auto* own = function.template target<Calling<Result>>();
    return own != nullptr ? nb::borrow(own->callable.get()) : nb::none();
  }
};

namespace {

void add_kernels(Functions& f) {
  f.add("kernel_parse", +[](const std::string& text) { return Kernel::parse(text); }, {"text"});
  f.add("kernel_to_string", &Kernel::to_string);
  f.add("kernel_parameters", &Kernel::parameters);
  f.add("kernel_terms", &Kernel::terms);
  f.add("kernel_with_parameters", &Kernel::with_parameters, {"values"});
  f.add("kernel_sum", +[](const Kernel& a, const Kernel& b) { return a + b; }, {"left", "right"});
  f.add("kernel_product", +[](const Kernel& a, const Kernel& b) { return a * b; }, {"left", "right"});
  f.add("kernel_scale_left", +[](const Value& v, const Kernel& k) { return v * k; }, {"variance", "kernel"});
  f.add("kernel_scale_right", +[](const Kernel& k, const Value& v) { return k * v; }, {"kernel", "variance"});
  f.add("rbf", rbf, {"arguments"});
  f.add("matern", matern, {"arguments"});
  f.add("rq", rq, {"arguments"});
  f.add("periodic", periodic, {"arguments"});
  f.add("linear", linear, {"arguments"});
  f.add("polynomial", polynomial, {"arguments"});
  f.add("constant", constant, {"arguments"});
  f.add("cosine", cosine, {"arguments"});
  f.add("spectral_mixture", spectral_mixture, {"arguments"});
  f.add("wendland", wendland, {"arguments"});
  f.add("white", white, {"arguments"});
  f.add("categorical", categorical, {"arguments"});
  f.add("coregional", coregional, {"arguments"});
  f.add("multi_fidelity", multi_fidelity, {"levels", "kernel"});
}

void add_likelihoods(Functions& f) {
  f.add("likelihood_gaussian", +[](const Value& noise) -> Likelihood { return GaussianLikelihood(noise); },
        {"noise"});
  f.add("likelihood_per_row",
        +[](const MatrixRef& noise, const Value& default_noise) -> Likelihood {
          return GaussianLikelihood::per_row(noise, default_noise);
        },
        {"noise", "default_noise"});
  f.add("likelihood_heteroskedastic",
        +[](const Value& noise, const std::optional<NoiseShape>& shape) -> Likelihood {
          return HeteroskedasticLikelihood(noise, shape.value_or(NoiseShape()));
        },
        {"noise", "shape"});
  f.add("likelihood_student_t",
        +[](const Value& noise, const Value& freedom) -> Likelihood {
          return StudentTLikelihood(noise, freedom);
        },
        {"noise", "degrees_of_freedom"});
  f.add(
      "likelihood_bernoulli", +[]() -> Likelihood { return BernoulliLikelihood(); });
  f.add(
      "likelihood_poisson", +[]() -> Likelihood { return PoissonLikelihood(); });
  f.add("likelihood_negative_binomial",
        +[](const Value& dispersion) -> Likelihood { return NegativeBinomialLikelihood(dispersion); },
        {"dispersion"});
  f.add("likelihood_softmax", +[](Index classes) -> Likelihood { return SoftmaxLikelihood(classes); },
        {"classes"});
  f.add("likelihood_robust_max",
        +[](Index classes, double epsilon) -> Likelihood { return RobustMaxLikelihood(classes, epsilon); },
        {"classes", "epsilon"});
  f.add("likelihood_dispersion", &Likelihood::dispersion);
  f.add("likelihood_is_multiclass", &Likelihood::is_multiclass);
  f.add("likelihood_classes", &Likelihood::classes);
  f.add("likelihood_epsilon", &Likelihood::epsilon);
  f.add("likelihood_kind", &Likelihood::kind);
  f.add("likelihood_is_gaussian", &Likelihood::is_gaussian);
  f.add("likelihood_noise", &Likelihood::noise);
  f.add("likelihood_is_per_row", &Likelihood::is_per_row);
  f.add("likelihood_needs_row_noise", &Likelihood::needs_row_noise);
  f.add("likelihood_row_noise", &Likelihood::row_noise);
  f.add("likelihood_degrees_of_freedom", &Likelihood::degrees_of_freedom);
  f.add("likelihood_noise_shape", &Likelihood::noise_shape);
}

void add_means(Functions& f) {
  f.add("mean_automatic", Mean::automatic);
  f.add("mean_zero", Mean::zero);
  f.add("mean_constant", Mean::constant, {"value"});
  f.add("mean_linear", Mean::linear);
  f.add("mean_quadratic", Mean::quadratic);
  f.add("mean_function",
        +[](const std::string& name, const std::optional<MeanFunction>& function) {
          return function ? Mean::function(name, *function) : Mean::function(name);
        },
        {"name", "function"});
  f.add("mean_kind", &Mean::kind);
  f.add("mean_value", &Mean::value);
  f.add("mean_callables", +[](const Mean& mean) { return mean.user_function(); }, {"mean"});
  f.add("mean_name", &Mean::name);
  f.add("mean_with_exposure", &Mean::with_exposure, {"column"});
  f.add("mean_exposure", &Mean::exposure);
}

void add_transforms(Functions& f) {
  f.add("transform_parse", +[](const std::string& text) { return Transform::parse(text); }, {"text"});
  f.add("transform_box_cox", Transform::box_cox, {"power", "scale"});
  f.add("transform_kind", &Transform::kind);
  f.add("transform_name", &Transform::name);
  f.add("transform_power", &Transform::power);
  f.add("transform_scale", &Transform::scale);
}

void add_priors(Functions& f) {
  f.add("prior_normal", Prior::normal, {"mean", "deviation"});
  f.add("prior_log_normal", Prior::log_normal, {"mean", "deviation"});
  f.add("prior_gamma", Prior::gamma, {"shape", "rate"});
  f.add("prior_half_cauchy", Prior::half_cauchy, {"scale"});
  f.add("prior_log_density", &Prior::log_density, {"value"});
  f.add("prior_log_density_slope", &Prior::log_density_slope, {"value"});
}

}  // namespace

void add_models(Functions& f) {
  add_kernels(f);
  add_likelihoods(f);
  add_means(f);
  add_priors(f);
  add_transforms(f);
  f.add("gp", +[](const Kernel& k, const Likelihood& l, const Mean& m) { return GP(k, l, m); },
        {"kernel", "likelihood", "mean"});
  f.add("gp_exact",
        +[](const Kernel& k, const Likelihood& l, const Mean& m) -> GP { return ExactGP(k, l, m); },
        {"kernel", "likelihood", "mean"});
  f.add("gp_sparse_by_count",
        +[](const Kernel& k, const Likelihood& l, Index count, const Mean& m) -> GP {
          return SparseGP(k, l, count, m);
        },
        {"kernel", "likelihood", "inducing", "mean"});
  f.add("gp_sparse_by_points",
        +[](const Kernel& k, const Likelihood& l, const MatrixRef& points, const Mean& m) -> GP {
          return SparseGP(k, l, points, m);
        },
        {"kernel", "likelihood", "inducing", "mean"});
  f.add("gp_vecchia",
        +[](const Kernel& k, const Likelihood& l, const VecchiaOptions& options, const Mean& m) -> GP {
          return VecchiaGP(k, l, options, m);
        },
        {"kernel", "likelihood", "options", "mean"});
  f.add("gp_laplace",
        +[](const Kernel& k, const Likelihood& l, const Mean& m) -> GP { return LaplaceGP(k, l, m); },
        {"kernel", "likelihood", "mean"});
  f.add("gp_variational",
        +[](const Kernel& k, const Likelihood& l, const Mean& m) -> GP { return VariationalGP(k, l, m); },
        {"kernel", "likelihood", "mean"});
  f.add("gp_variational_by_count",
        +[](const Kernel& k, const Likelihood& l, Index count, const Mean& m) -> GP {
          return VariationalGP(k, l, count, m);
        },
        {"kernel", "likelihood", "inducing", "mean"});
  f.add("gp_variational_by_points",
        +[](const Kernel& k, const Likelihood& l, const MatrixRef& points, const Mean& m) -> GP {
          return VariationalGP(k, l, points, m);
        },
        {"kernel", "likelihood", "inducing", "mean"});
  f.add("gp_requested_method", &GP::requested_method);
  f.add("gp_transform", &GP::transform);
  f.add("gp_with_transform", &GP::with_transform, {"transform"});
  f.add("gp_vecchia_options", &GP::vecchia);
  f.add("gp_kernel", &GP::kernel);
  f.add("gp_likelihood", &GP::likelihood);
  f.add("gp_mean", &GP::mean);
  f.add("gp_inducing_count", &GP::inducing_count);
  f.add("gp_inducing_points", &GP::inducing_points);
  f.add("gp_condition", &GP::condition, {"x", "y", "options"});
  f.add("gp_fit", &GP::fit, {"x", "y", "options", "fit_options"});
  f.add("stack_outputs", stack_outputs, {"x", "y"});
  f.add("at_output", at_output, {"x", "output"});
}

}  // namespace krig::python
