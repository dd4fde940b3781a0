#include "support/cases.hpp"

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

namespace krig::test {
namespace {

double number_of(const nlohmann::json& value) {
  return value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
}

template <class Distribution>
Matrix drawn(Index rows, Index cols, unsigned seed, Distribution distribution) {
  std::mt19937_64 engine(seed);
  Matrix result(rows, cols);
  for (Index i = 0; i < result.size(); ++i) result(i) = distribution(engine);
  return result;
}

}  // namespace

struct Case::Json {
  nlohmann::json root;
  const nlohmann::json& at(const std::string& key) const {
    return root.at(nlohmann::json::json_pointer("/" + key));
  }
};

Case::Case(const std::string& folder, const std::string& name)
    : json_(new Json{nlohmann::json::parse(std::ifstream("tests/data/" + folder + "/" + name + ".json"))}) {}

std::vector<std::string> Case::names(const std::string& folder, const std::string& prefix) {
  std::vector<std::string> found;
  for (const auto& entry : std::filesystem::directory_iterator("tests/data/" + folder)) {
    const std::string name = entry.path().stem();
    if (entry.path().extension() == ".json" && name.starts_with(prefix)) found.push_back(name);
  }
  if (found.empty()) throw std::runtime_error("no case in " + folder + " starts with " + prefix);
  std::ranges::sort(found);
  return found;
}

bool Case::has(const std::string& key) const {
  return json_->root.contains(nlohmann::json::json_pointer("/" + key));
}
bool Case::is_list(const std::string& key) const { return json_->at(key).is_array(); }
bool Case::flag(const std::string& key) const { return has(key) && json_->at(key).get<bool>(); }
std::string Case::text(const std::string& key) const { return json_->at(key); }
std::vector<std::string> Case::texts(const std::string& key) const { return json_->at(key); }

Matrix Case::matrix(const std::string& key) const {
  const nlohmann::json& value = json_->at(key);
  if (!value.is_array()) return Matrix::Constant(1, 1, number_of(value));
  const bool is_table = value.at(0).is_array();
  Matrix result(value.size(), is_table ? value[0].size() : 1);
  for (Index i = 0; i < result.rows(); ++i) {
    for (Index j = 0; j < result.cols(); ++j) result(i, j) = number_of(is_table ? value[i][j] : value[i]);
  }
  return result;
}

Likelihood Case::likelihood() const {
  return is_list("noise") ? GaussianLikelihood::per_row(matrix("noise"))
                          : GaussianLikelihood(number("noise"));
}

Matrix uniform(Index rows, Index cols, unsigned seed) {
  return drawn(rows, cols, seed, std::uniform_real_distribution(-1.0, 1.0));
}
Matrix normal(Index rows, Index cols, unsigned seed) {
  return drawn(rows, cols, seed, std::normal_distribution());
}

Vector wave(const Matrix& x, double deviation, unsigned seed) {
  return (2 * x.rowwise().sum()).array().sin().matrix() + deviation * normal(x.rows(), 1, seed);
}

Matrix above(const Matrix& top, const Matrix& bottom) {
  Matrix both(top.rows() + bottom.rows(), top.cols());
  both.topRows(top.rows()) = top;
  both.bottomRows(bottom.rows()) = bottom;
  return both;
}

Vector values_of(const Parameters& parameters) {
  Vector values(parameters.size());
  for (Index i = 0; i < values.size(); ++i) values(i) = parameters[i].value;
  return values;
}

::testing::AssertionResult near(const Matrix& got, const Matrix& want, double tolerance, double least_scale) {
  if (got.rows() != want.rows() || got.cols() != want.cols()) {
    return ::testing::AssertionFailure() << "it is " << got.rows() << " x " << got.cols() << ", not "
                                         << want.rows() << " x " << want.cols();
  }
  const double allowed = tolerance * std::max(least_scale, want.lpNorm<Eigen::Infinity>());
  for (Index i = 0; i < got.size(); ++i) {
    if (std::abs(got(i) - want(i)) <= allowed) continue;
    return ::testing::AssertionFailure() << "entry (" << i % got.rows() << ", " << i / got.rows() << ") is "
                                         << got(i) << ", not " << want(i) << " to within " << allowed;
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult near(double got, double want, double tolerance, double least_scale) {
  return near(Matrix::Constant(1, 1, got), Matrix::Constant(1, 1, want), tolerance, least_scale);
}

::testing::AssertionResult near(const Prediction& got, const Prediction& want, double tolerance) {
  const double deviation = std::sqrt(want.variance.lpNorm<Eigen::Infinity>());
  if (auto means = near(got.mean, want.mean, tolerance, deviation); !means) return means << " in the mean";
  return near(got.variance, want.variance, tolerance) << " in the variance";
}

Matrix differences(const std::function<double(const Matrix&)>& f, const Matrix& at, double step) {
  Matrix gradient(at.rows(), at.cols());
  Matrix moved = at;
  for (Index i = 0; i < at.size(); ++i) {
    moved(i) = at(i) + step;
    const double up = f(moved);
    moved(i) = at(i) - step;
    gradient(i) = (up - f(moved)) / (2 * step);
    moved(i) = at(i);
  }
  return gradient;
}

bool warns_of(const Summary& summary, const std::string& words) {
  return std::ranges::any_of(summary.warnings,
                             [&](const std::string& text) { return text.find(words) != std::string::npos; });
}

}  // namespace krig::test
