#include "model/likelihoods/family.hpp"
#include "support/cases.hpp"

namespace krig::test {
namespace {

void expect_reference_integrals(const std::string& prefix, Likelihood::Kind kind) {
  const detail::LikelihoodFamily& family = detail::family_of(kind);
  for (const std::string& name : Case::names("reference", prefix)) {
    SCOPED_TRACE(name);
    const Case reference("reference", name);
    const Matrix means = reference.matrix("latent_mean").transpose();
    const Matrix variances = reference.matrix("latent_variance").transpose();
    const Matrix labels = reference.matrix("y");
    detail::RowParameters row{};
    row.epsilon = reference.has("epsilon") ? reference.number("epsilon") : 0;
    Matrix values(means.cols(), 1);
    Matrix by_means = means;
    Matrix by_variances = means;
    Matrix probabilities = means;
    for (Index i = 0; i < means.cols(); ++i) {
      const auto of = [&](auto& matrix) { return std::span(matrix.col(i).data(), matrix.rows()); };
      values(i) = family.expected_log_density(labels(i), of(means), of(variances), row, of(by_means),
                                              of(by_variances));
      family.class_probabilities(of(means), of(variances), row, of(probabilities));
    }
    const auto error = [&](const Matrix& got, const std::string& key) {
      return (got - reference.matrix("expected/" + key)).cwiseAbs().maxCoeff();
    };
    const double allowed = reference.number("tolerance");
    EXPECT_LT(error(values, "expected_log_likelihood"), allowed);
    EXPECT_LT(error(probabilities.transpose(), "probabilities"), allowed);
    EXPECT_LT(error(by_means.transpose(), "dell_dmean"), allowed);
    EXPECT_LT(error(by_variances.transpose(), "dell_dvariance"), allowed);
    EXPECT_TRUE(near(probabilities.colwise().sum(), Matrix::Ones(1, means.cols()), 1e-12));
  }
}

TEST(ClassIntegrals, OfRobustMaxEqualTheReferences) {
  expect_reference_integrals("robust-max-", Likelihood::Kind::robust_max);
}
TEST(ClassIntegrals, OfSoftmaxEqualTheReferences) {
  expect_reference_integrals("softmax-", Likelihood::Kind::softmax);
}

}  // namespace
}  // namespace krig::test
