// Each kernel against its formula in long double.

#include <numbers>

#include "krig/custom_kernel.hpp"
#include "support/devices.hpp"
#include "support/models.hpp"

namespace krig::test {
namespace {

using Wide = long double;
using Formula = std::function<Wide(const Vector& a, const Vector& b)>;
constexpr Wide kPi = std::numbers::pi_v<Wide>;

class Formulas : public OnEveryBackend {
 protected:
  // Under this much noise the posterior is the prior.
  Gaussian prior(const Kernel& kernel, const Matrix& x) const {
    return ExactGP(kernel, GaussianLikelihood(1e30))
        .condition(x.topRows(1), Vector::Zero(1), options())
        .predict_joint(x);
  }
  void expect_formula(const std::string& text, const Matrix& x, const Formula& formula,
                      double allowed = 1e-13) const {
    Matrix want(x.rows(), x.rows());
    for (Index i = 0; i < want.size(); ++i)
      want(i) = static_cast<double>(formula(x.row(i % x.rows()), x.row(i / x.rows())));
    EXPECT_TRUE(near(prior(Kernel::parse(text), x).covariance(), want, allowed)) << text;
  }
};
KRIG_ON_EVERY_DEVICE(Formulas);

Wide distance(const Vector& a, const Vector& b) { return (a.cast<Wide>() - b.cast<Wide>()).norm(); }

TEST_P(Formulas, MaternOfAnyOrder) {
  for (const double nu : {0.1, 0.5, 1.0, 2.0, 2.5, 7.3, 40.0}) {
    expect_formula(
        "matern(lengthscale=0.7, nu=" + std::to_string(nu) + ")", uniform(9, 2, 1),
        [&](const Vector& a, const Vector& b) {
          const Wide z = std::sqrt(Wide{2} * nu) * distance(a, b) / 0.7L;
          return z == 0 ? 1
                        : std::pow(Wide{2}, 1 - nu) / std::tgamma(Wide{nu}) * std::pow(z, nu) *
                              std::cyl_bessel_kl(nu, z);
        },
        1e-11);
  }
}

TEST_P(Formulas, TurnedAxes) {
  // At 30 degrees the first axis is (√3, 1) / 2. Two more quarter turns make the axes z, −that and so on.
  const auto along = [](const Vector& a, const Vector& b) {
    return (std::sqrt(3.0L) * (a(0) - b(0)) + (a(1) - b(1))) / 2;
  };
  const auto across = [](const Vector& a, const Vector& b) {
    return (std::sqrt(3.0L) * (a(1) - b(1)) - (a(0) - b(0))) / 2;
  };
  expect_formula("rbf(lengthscale=[2, 0.5], angle=30)", uniform(9, 2, 1),
                 [&](const Vector& a, const Vector& b) {
                   return std::exp(-(std::pow(along(a, b) / 2, 2) + std::pow(across(a, b) / 0.5L, 2)) / 2);
                 });
  expect_formula("matern(nu=0.5, lengthscale=[2, 0.5, 1], angle=[30, 90, 90])", uniform(9, 3, 1),
                 [&](const Vector& a, const Vector& b) {
                   return std::exp(-std::hypot(Wide{a(2) - b(2)} / 2, along(a, b) / 0.5L, across(a, b)));
                 });
}

TEST_P(Formulas, ChordsOfTheEarth) {
  Matrix places = uniform(9, 2, 1) * Vector{{360, 90}}.asDiagonal();
  places.topRows(3) << 180, -20, -180, -20, 77, 90;
  expect_formula(
      "matern(nu=0.5, lengthscale=5000, radius=6371)", places, [](const Vector& a, const Vector& b) {
        const auto haversine = [](Wide degrees) { return std::pow(std::sin(degrees * kPi / 360), 2); };
        const Wide share = haversine(a(1) - b(1)) +
                           std::cos(a(1) * kPi / 180) * std::cos(b(1) * kPi / 180) * haversine(a(0) - b(0));
        return std::exp(-2 * 6371 * std::sqrt(share) / 5000);
      });
}

TEST(Geometry, IsCheckedAndKeptInText) {
  for (const char* text : {"rbf(lengthscale=[1, 2], angle=fixed(-30))", "rq(dims=[1, 0], radius=6371)"})
    EXPECT_EQ(Kernel::parse(text).to_string(), text);
  EXPECT_EQ(Kernel::parse("rbf(angle=auto)").to_string(), "rbf(angle=0)");
  EXPECT_FAILS(InvalidArgument, "not both", rbf({.angle = 1, .radius = 1}));
  EXPECT_FAILS(InvalidArgument, "radius must be", Kernel::parse("rbf(radius=0)"));
  EXPECT_FAILS(InvalidArgument, "derivative observations cannot", rbf({.derivative = 2, .angle = 1}));
  const auto on = [](const char* text, const Matrix& x) {
    return GP(Kernel::parse(text)).condition(x, x.col(0));
  };
  EXPECT_FAILS(InvalidArgument, "one angle needs", on("rbf(angle=1)", uniform(4, 1, 1)));
  EXPECT_FAILS(InvalidArgument, "three angles", on("rbf(angle=[1, 2])", uniform(4, 3, 1)));
  EXPECT_FAILS(InvalidArgument, "longitude and then", on("rbf(radius=1)", uniform(4, 3, 1)));
  EXPECT_FAILS(InvalidArgument, "a latitude lies", on("rbf(radius=1)", Matrix{{10, 20}, {10, 120}}));
  EXPECT_FAILS(InvalidArgument, "a latitude lies",
               on("rbf(radius=1)", uniform(4, 2, 1)).predict(Matrix{{0, -91}}));
}

TEST_P(Formulas, Waves) {
  const Matrix x = uniform(9, 2, 2);
  expect_formula("cosine(period=[0.7, 2])", x, [](const Vector& a, const Vector& b) {
    return std::cos(2 * kPi * (a(0) - b(0)) / 0.7L) * std::cos(kPi * (a(1) - b(1)));
  });
  // A sum over components of a product over columns.
  expect_formula(
      "spectral_mixture(components=2, weight=[1, 2], frequency=[1, 2, 3, 4], bandwidth=[0.1, 0.2, 0.3, 0.4])",
      x, [](const Vector& a, const Vector& b) {
        Wide sum = 0;
        for (int q = 0; q < 2; ++q) {
          Wide term = q + 1;
          for (int p = 0; p < 2; ++p) {
            const Wide phase = kPi * (a(p) - b(p)) * (2 * q + p + 1);
            term *= std::exp(-0.02L * phase * phase) * std::cos(2 * phase);
          }
          sum += term;
        }
        return sum;
      });
}

// In terms of j = ⌊d / 2⌋ + q + 1.
TEST_P(Formulas, Wendland) {
  for (int q = 0; q < 4; ++q) {
    expect_formula("wendland(lengthscale=1.5, smoothness=" + std::to_string(q) + ")", uniform(12, 3, 3),
                   [&](const Vector& a, const Vector& b) {
                     const Wide r = distance(a, b) / 1.5L;
                     const Wide j = 2 + q;
                     const Wide polynomials[] = {
                         1, (j + 1) * r + 1, ((j * j + 4 * j + 3) * r * r + (3 * j + 6) * r + 3) / 3,
                         ((j * j * j + 9 * j * j + 23 * j + 15) * r * r * r +
                          (6 * j * j + 36 * j + 45) * r * r + (15 * j + 45) * r + 15) /
                             15};
                     return std::pow(std::max(1 - r, Wide{0}), j + q) * polynomials[q];
                   });
  }
}

TEST_P(Formulas, Labels) {
  const Matrix x = (1.4 * uniform(14, 2, 4)).array().round();
  expect_formula("white()", x, [](const Vector& a, const Vector& b) { return a == b ? 1 : 0; });
  expect_formula("categorical(lengthscale=[0.5, 2])", x, [](const Vector& a, const Vector& b) {
    return std::exp(-(a(0) != b(0) ? 2 : 0.0L) - (a(1) != b(1) ? 0.5L : 0));
  });
}

TEST_P(Formulas, DerivativesAreThoseOfTheKernel) {
  const Matrix x = Model{"", GP(), 3, 3}.points(9, 5);
  const auto radius = [](const Wide* a, const Wide* b) {
    return std::hypot((a[0] - b[0]) / 0.8L, (a[1] - b[1]) / 1.3L);
  };
  const std::pair<std::string, Wide (*)(Wide)> kernels[] = {
      {"rbf", [](Wide r) { return std::exp(-r * r / 2); }},
      {"matern",
       [](Wide r) { return (1 + std::sqrt(5.0L) * r + 5 * r * r / 3) * std::exp(-std::sqrt(5.0L) * r); }}};
  for (const auto& kernel : kernels) {
    expect_formula(
        kernel.first + "(lengthscale=[0.8, 1.3], derivative=2)", x,
        [&](const Vector& a, const Vector& b) {
          const Wide step = 1e-5L;
          const auto moved = [&](const Vector& point, Wide sign, Wide* out) {
            for (int k = 0; k < 2; ++k) out[k] = point(k) + (point(2) == k + 1 ? sign * step : 0);
            return point(2) > 0 ? sign / (2 * step) : 0.5L;
          };
          Wide sum = 0;
          Wide first[2];
          Wide second[2];
          for (const Wide s : {-1, 1}) {
            for (const Wide t : {-1, 1}) {
              const Wide weight = moved(a, s, first) * moved(b, t, second);
              sum += weight * kernel.second(radius(first, second));
            }
          }
          return sum;
        },
        1e-8);
  }
}

TEST_P(Formulas, ArePositiveSemiDefiniteInAnyDimension) {
  for (const Index d : {1, 2, 5, 12}) {
    const Matrix x = (3 * uniform(40, d, d)).array().round() / 3 / std::sqrt(static_cast<double>(d));
    for (const char* text :
         {"cosine(period=0.7)", "white()", "categorical(lengthscale=3)",
          "periodic(lengthscale=2, period=0.9)", "wendland(smoothness=0, lengthscale=2)",
          "wendland(smoothness=1, lengthscale=2)", "wendland(smoothness=2, lengthscale=2)",
          "wendland(smoothness=3, lengthscale=2)",
          "spectral_mixture(components=2, weight=[1, 2], frequency=[1, 3], bandwidth=[0.1, 0.5])"}) {
      const Matrix covariance = prior(Kernel::parse(text), x).covariance();
      // Elimination meets no negative pivot.
      Matrix rest = covariance + 1e-10 * Matrix::Identity(40, 40);
      for (Index k = 0; k < 40; ++k) {
        ASSERT_GT(rest(k, k), 0) << text << " in " << d;
        const Vector column = rest.col(k) / std::sqrt(rest(k, k));
        for (Index j = k + 1; j < 40; ++j) rest.col(j) -= column(j) * column;
      }
    }
  }
}

struct OwnRq {
  template <class T>
  T operator()(Numbers<T> a, Numbers<T> b, Numbers<T> parameters) const {
    T square = 0;
    for (int k = 0; k < a.size(); ++k) square = square + (a[k] - b[k]) * (a[k] - b[k]);
    return pow(1 + square / (2 * parameters[1] * parameters[0] * parameters[0]), -parameters[1]);
  }
};

TEST(CustomKernel, EqualsTheBuiltInOneThatItCopies) {
  const Matrix x = uniform(70, 2, 1);
  const Matrix x_test = uniform(5, 2, 2);
  const auto model = [](const Kernel& part) {
    return ExactGP(1.2 * part * rbf({2}) + 0.1 * linear(), GaussianLikelihood(0.1));
  };
  const ExactGP own = model(custom_kernel<OwnRq>("own_rq", {{"lengthscale", 0.7}, {"alpha", 1.5}}));
  const Posterior got = from_bytes(to_bytes(own.condition(x, wave(x, 0.1))));
  const Posterior want = model(rq({0.7, 1.5})).condition(x, wave(x, 0.1));
  EXPECT_TRUE(near(values_of(got.log_marginal_likelihood_gradient()),
                   values_of(want.log_marginal_likelihood_gradient()), 1e-11));
  EXPECT_TRUE(near(got.predict_mean(x_test), want.predict_mean(x_test), 1e-11));
  EXPECT_TRUE(near(got.predict_with_gradient(x_test).variance_gradient,
                   want.predict_with_gradient(x_test).variance_gradient, 1e-11));
  const auto fantasy_gradient = [&](const Posterior& posterior) {
    return posterior.fantasize({.x_new = uniform(6, 2, 3), .sets = 3, .base_samples = normal(2, 4, 4)})
        .gradient(x_test, {.mean = normal(15, 4, 5), .covariance = normal(15, 5, 6)})
        .x_new;
  };
  EXPECT_TRUE(near(fantasy_gradient(got), fantasy_gradient(want), 1e-11));
  EXPECT_GT(own.fit(x, wave(x, 0.1)).posterior.log_marginal_likelihood(), got.log_marginal_likelihood() + 10);
  EXPECT_FAILS(InvalidArgument, "built in", custom_kernel<OwnRq>("rbf", {}));
}

}  // namespace
}  // namespace krig::test
