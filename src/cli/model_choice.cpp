#include "cli/model_choice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "io/model_names.hpp"
#include "io/table/encoding.hpp"
#include "io/table/text.hpp"

namespace krig::cli {
namespace {

// Coregionalisation of this rank can express any covariance between up to four outputs.
int default_rank(Index outputs) { return static_cast<int>(std::min<Index>(outputs - 1, 3)); }

Kernel choose_kernel(const std::optional<Kernel>& given, const detail::Dataset& data) {
  const std::vector<int> covered = given ? categorical_dims(*given) : std::vector<int>();
  const bool covers_all =
      given && covered.empty() && given->to_string().find("categorical(") != std::string::npos;
  std::vector<int> continuous;
  std::vector<int> categories;
  for (int k = 0; k < data.x.cols(); ++k) {
    const Column& column = data.columns.inputs[k];
    (detail::is_category(column) ? categories : continuous).push_back(k);
    if (given && detail::is_category(column) && !covers_all && std::ranges::count(covered, k) == 0) {
      throw InvalidArgument(fmt::format(
          "column {} holds text or categories, so --kernel needs a factor categorical(dims=[{}]); "
          "or leave it out of --inputs",
          detail::quote(column.name), k));
    }
  }
  Kernel kernel = given.value_or(matern());
  if (!given && !categories.empty()) {
    kernel = categorical({.dims = categories});
    if (!continuous.empty()) kernel = matern({.dims = continuous}) * kernel;
  }
  if (data.y.cols() == 1) return given ? kernel : Value() * kernel;
  if (kernel.to_string().find("coregional(") != std::string::npos) return kernel;
  return kernel *
         coregional({.outputs = static_cast<int>(data.y.cols()), .rank = default_rank(data.y.cols())});
}

Likelihood choose_likelihood(const Arguments& arguments, const detail::Dataset& data) {
  if (data.noise.size() > 0) {
    if (data.y.cols() > 1) throw UsageError("--noise-column needs a single target");
    return GaussianLikelihood::per_row(data.noise);
  }
  const std::vector<double>& numbers = arguments.noise;
  if (numbers.size() > 1 && std::ssize(numbers) != data.y.cols()) {
    throw UsageError(fmt::format("--noise has {} numbers for {} target(s); write decimals with a point",
                                 numbers.size(), data.y.cols()));
  }
  const Value noise = numbers.empty()       ? Value()
                      : numbers.size() == 1 ? Value(numbers.front())
                                            : Value(numbers);
  return detail::likelihood_named(arguments.likelihood, arguments.fix_noise ? fixed(noise) : noise);
}

}  // namespace

std::vector<int> categorical_dims(const Kernel& kernel) {
  const std::string text = kernel.to_string();
  std::vector<int> dims;
  for (std::size_t at = text.find("categorical("); at != std::string::npos;
       at = text.find("categorical(", at + 1)) {
    std::size_t end = text.find('(', at) + 1;
    for (int depth = 1; depth > 0; ++end) depth += (text.at(end) == '(') - (text[end] == ')');
    const std::string term = text.substr(at, end - at);
    const std::size_t list = term.find("dims=[");
    std::istringstream numbers(list == std::string::npos ? "" : term.substr(list + 6));
    char separator = ',';
    for (int dim = 0; separator == ',' && numbers >> dim >> separator;) dims.push_back(dim);
  }
  return dims;
}

GP choose_model(const Arguments& arguments, const std::optional<Kernel>& kernel,
                const detail::Dataset& data) {
  const Kernel chosen = choose_kernel(kernel, data);
  const Likelihood likelihood = choose_likelihood(arguments, data);
  const Mean mean = detail::mean_named(arguments.mean);
  if (arguments.inducing > 0) return SparseGP(chosen, likelihood, arguments.inducing, mean);
  return GP(chosen, likelihood, mean);
}

}  // namespace krig::cli
