#include "io/model_format.hpp"

#include <nlohmann/json.hpp>

#include "io/model_container.hpp"
#include "io/model_names.hpp"
#include "kernels/node.hpp"
#include "krig/errors.hpp"
#include "solvers/cg/kernel_system.hpp"
#include "table/text.hpp"

namespace krig::detail {
namespace {

using Json = nlohmann::json;
using Texts = std::vector<std::string>;

// Collects arrays, which must outlive it, and says where each will stand.
class ArrayWriter {
 public:
  template <class Array>
  Json add(const Array& array) {
    arrays_.emplace_back(array.data(), array.size());
    Json place = {{"offset", count_}, {"rows", array.rows()}, {"columns", array.cols()}};
    count_ += array.size();
    return place;
  }
  const std::vector<std::span<const double>>& arrays() const { return arrays_; }

 private:
  std::vector<std::span<const double>> arrays_;
  Index count_ = 0;
};

std::size_t read_count(const Json& object, const char* key) {
  const Json& count = object.at(key);
  if (!count.is_number_unsigned()) throw InvalidArgument(std::string(key) + " is not a count");
  return count.get<std::size_t>();
}

// An array that is left out is empty. Its size is checked before any memory is taken.
Matrix read_matrix(const Json& object, const char* key, const ModelContainer& container) {
  if (!object.contains(key)) return {};
  const std::size_t offset = read_count(object[key], "offset");
  const std::size_t rows = read_count(object[key], "rows");
  const std::size_t columns = read_count(object[key], "columns");
  if (rows == 0 || columns == 0) return {};
  if (offset > container.count() || rows > (container.count() - offset) / columns) {
    throw InvalidArgument(std::string("the array ") + key + " does not lie within the file");
  }
  Matrix matrix(rows, columns);
  container.copy_numbers(offset, {matrix.data(), rows * columns});
  return matrix;
}

Vector read_vector(const Json& object, const char* key, const ModelContainer& container) {
  const Matrix matrix = read_matrix(object, key, container);
  if (matrix.cols() > 1) throw InvalidArgument(std::string("the array ") + key + " has more than one column");
  return Vector::Map(matrix.data(), matrix.size());
}

void write_value(Json& object, const char* key, const Value& value) {
  if (!value.is_given()) return;
  object[key] = {{"value", value.is_list() ? Json(value.numbers()) : Json(value.numbers().front())},
                 {"fixed", value.is_fixed()}};
}

Value read_value(const Json& object, const char* key) {
  if (!object.contains(key)) return {};
  const Json& numbers = object[key].at("value");
  const Value value =
      numbers.is_array() ? Value(numbers.get<std::vector<double>>()) : Value(numbers.get<double>());
  return object[key].value("fixed", false) ? fixed(value) : value;
}

Json write_likelihood(const Likelihood& likelihood, ArrayWriter& arrays) {
  Json object = {{"kind", name_of(likelihood.kind())}};
  if (!likelihood.needs_row_noise()) write_value(object, "noise", likelihood.noise());
  write_value(object, "degrees_of_freedom", likelihood.degrees_of_freedom());
  write_value(object, "dispersion", likelihood.dispersion());
  if (likelihood.is_multiclass()) object["classes"] = likelihood.classes();
  if (likelihood.epsilon() > 0) object["epsilon"] = likelihood.epsilon();
  if (likelihood.is_per_row()) object["row_noise"] = arrays.add(likelihood.row_noise());
  if (const NoiseShape& shape = likelihood.noise_shape(); shape.weights.size() > 0) {
    object["shape_lower"] = arrays.add(shape.lower);
    object["shape_upper"] = arrays.add(shape.upper);
    object["shape_weights"] = arrays.add(shape.weights);
  }
  return object;
}

Likelihood read_likelihood(const Json& object, const ModelContainer& container) {
  if (object.contains("row_noise"))
    return GaussianLikelihood::per_row(read_vector(object, "row_noise", container),
                                       read_value(object, "noise"));
  return family_named(object.at("kind").get<std::string>())
      .make({read_value(object, "noise"),
             read_value(object, "degrees_of_freedom"),
             {read_vector(object, "shape_lower", container), read_vector(object, "shape_upper", container),
              read_matrix(object, "shape_weights", container)},
             read_value(object, "dispersion"),
             object.contains("classes") ? static_cast<Index>(read_count(object, "classes")) : 0,
             object.value("epsilon", RobustMaxLikelihood().epsilon())});
}

Json write_columns(const Columns& columns) {
  Json inputs = Json::array();
  for (const Column& column : columns.inputs) {
    Json& input = inputs.emplace_back(Json{{"name", column.name}});
    if (!column.encoding.empty()) input["encoding"] = column.encoding;
    if (!column.levels.empty()) input["levels"] = column.levels;
    if (!column.time_zone.empty()) input["time_zone"] = column.time_zone;
  }
  Json object = {
      {"inputs", inputs}, {"targets", columns.targets}, {"noise", columns.noise}, {"header", columns.header}};
  if (!columns.decimal_mark.empty()) object["decimal_mark"] = columns.decimal_mark;
  if (!columns.missing.empty()) object["missing"] = columns.missing;
  if (columns.noise_is_deviation) object["noise_is_deviation"] = true;
  if (!columns.classes.empty()) object["classes"] = columns.classes;
  return object;
}

Columns read_columns(const Json& object) {
  Columns columns{{},
                  object.value("targets", Texts()),
                  object.value("noise", ""),
                  object.value("header", Texts()),
                  object.value("decimal_mark", ""),
                  object.value("missing", Texts()),
                  object.value("noise_is_deviation", false),
                  object.value("classes", Texts())};
  for (const Json& input : object.at("inputs")) {
    columns.inputs.push_back({input.at("name"), input.value("encoding", ""), input.value("levels", Texts()),
                              input.value("time_zone", "")});
  }
  return columns;
}

VecchiaOptions read_vecchia(const Json& object, const ModelContainer& container) {
  const auto whole = [](double number) {
    return static_cast<Index>(number >= 0 && number < 1e15 ? number : -1);
  };
  VecchiaOptions options{whole(object.at("neighbours")), whole(object.at("prediction_neighbours"))};
  std::ranges::transform(read_vector(object, "order", container), std::back_inserter(options.order), whole);
  return options;
}

Texts read_warnings(const Json& object) {
  Texts warnings = object.value("warnings", Texts());
  for (std::string& warning : warnings) warning = printable(warning);
  return warnings;
}

Json write_weights(const SavedWeights& weights, ArrayWriter& arrays) {
  Json object = {{"log_likelihood", weights.log_evidence}, {"warnings", weights.warnings}};
  object["alpha"] = arrays.add(weights.alpha);
  object["check"] = arrays.add(weights.check);
  if (weights.trend.size() > 0) object["trend"] = arrays.add(weights.trend);
  if (weights.trend.size() > 0) object["trend_estimates"] = arrays.add(weights.trend_estimates);
  return object;
}

SavedWeights read_weights(const Json& object, const ModelContainer& container) {
  return {read_vector(object, "alpha", container),
          read_vector(object, "trend", container),
          read_vector(object, "check", container),
          object.at("log_likelihood"),
          read_warnings(object),
          read_matrix(object, "trend_estimates", container)};
}

GP read_gp(const Json& header, const ModelContainer& container) {
  const Kernel kernel = Kernel::parse(header.at("kernel").get<std::string>());
  const Likelihood likelihood = read_likelihood(header.at("likelihood"), container);
  const Json& saved_mean = header.at("mean");
  Mean mean =
      mean_named(saved_mean.at("kind"), read_value(saved_mean, "constant"), saved_mean.value("name", ""));
  if (saved_mean.contains("exposure"))
    mean = mean.with_exposure(
        static_cast<int>(std::min<std::size_t>(read_count(saved_mean, "exposure"), kMaxColumns)));
  if (header.contains("vecchia"))
    return VecchiaGP(kernel, likelihood, read_vecchia(header["vecchia"], container), mean);
  const bool is_variational = header.value("variational", false);
  if (header.contains("inducing_points")) {
    const Matrix points = read_matrix(header, "inducing_points", container);
    return is_variational ? GP(VariationalGP(kernel, likelihood, points, mean))
                          : SparseGP(kernel, likelihood, points, mean);
  }
  if (is_variational) return VariationalGP(kernel, likelihood, mean);
  return likelihood.is_gaussian() ? GP(kernel, likelihood, mean) : LaplaceGP(kernel, likelihood, mean);
}

Transform read_transform(const Json& header) {
  if (!header.contains("transform")) return Transform::none();
  const Json& object = header["transform"];
  const Transform named = Transform::parse(object.at("kind").get<std::string>());
  return named.kind() == Transform::Kind::box_cox
             ? Transform::box_cox(read_value(object, "power"), object.at("scale"))
             : named;
}

// Adds the keys of version 3, and returns whether there were any.
bool write_version_3(const SavedModel& saved, Json& header, ArrayWriter& arrays, Vector& order) {
  const GP& model = saved.model;
  const std::size_t before = header.size();
  if (const std::optional<VecchiaOptions>& vecchia = model.vecchia()) {
    header["vecchia"] = {{"neighbours", vecchia->neighbours},
                         {"prediction_neighbours", vecchia->prediction_neighbours}};
    order.resize(std::ssize(vecchia->order));
    std::ranges::copy(vecchia->order, order.begin());
    if (order.size() > 0) header["vecchia"]["order"] = arrays.add(order);
  }
  if (saved.summary.method == Method::variational) header["variational"] = true;
  if (const Transform& transform = model.transform(); transform.kind() != Transform::Kind::none) {
    header["transform"] = {{"kind", transform.name()}, {"scale", transform.scale()}};
    write_value(header["transform"], "power", transform.power());
  }
  if (const HyperparameterDraws& draws = saved.draws; draws.values.size() > 0) {
    header["draws"] = {{"r_hat", draws.r_hat}, {"effective_samples", draws.effective_samples}};
    header["draws"]["values"] = arrays.add(draws.values);
    header["draws"]["weights"] = arrays.add(draws.weights);
  }
  const std::optional<int> exposure = model.mean().exposure();
  if (exposure) header["mean"]["exposure"] = *exposure;
  return exposure || header.size() > before || std::ranges::any_of(leaves_of(model.kernel()), has_geometry);
}

IterativeOptions read_iterative(const Json& header) {
  IterativeOptions options{.tolerance = header.at("cg_tolerance")};
  if (header.contains("cg")) {
    const Json& cg = header.at("cg");
    const auto count = [&](const char* key) {
      return static_cast<int>(std::min<std::size_t>(read_count(cg, key), std::numeric_limits<int>::max()));
    };
    options.variance_tolerance = cg.at("variance_tolerance");
    options.residual_tolerance = cg.at("residual_tolerance");
    options.max_iterations = count("max_iterations");
    if (cg.contains("preconditioner_rank")) options.preconditioner_rank = count("preconditioner_rank");
    options.probes = count("probes");
    options.allow_unconverged = cg.at("allow_unconverged");
  }
  check_iterative_options(options);
  return options;
}

Json write_iterative(const IterativeOptions& options) {
  Json cg = {{"variance_tolerance", options.variance_tolerance},
             {"residual_tolerance", options.residual_tolerance},
             {"max_iterations", options.max_iterations},
             {"probes", options.probes},
             {"allow_unconverged", options.allow_unconverged}};
  if (options.preconditioner_rank) cg["preconditioner_rank"] = *options.preconditioner_rank;
  return cg;
}

SavedModel read_saved(const Json& header, const ModelContainer& container) {
  SavedModel saved{read_gp(header, container).with_transform(read_transform(header)),
                   read_matrix(header, "x", container), read_vector(header, "y", container),
                   read_columns(header.at("columns"))};
  const auto named = static_cast<Index>(saved.columns.inputs.size());
  if (saved.x.rows() != saved.y.rows() || (named > 0 && named != saved.x.cols())) {
    throw InvalidArgument("x does not go with y or with the names of the inputs");
  }
  saved.summary.requested_precision = parse_precision(header.at("precision").get<std::string>());
  saved.summary.requested_solver = parse_solver(header.at("solver").get<std::string>());
  saved.summary.jitter = header.at("jitter");
  if (saved.summary.jitter < 0) throw InvalidArgument("the jitter is negative");
  saved.jitter_factors = header.value("jitter_factors", std::vector<double>());
  saved.mean_check = read_vector(header.at("mean"), "check", container);
  saved.iterative = read_iterative(header);
  saved.solve = read_vector(header, "solve", container);
  const Json& fit = header.at("fit");
  saved.summary.fit_rows = static_cast<std::int64_t>(read_count(fit, "rows"));
  saved.summary.evaluations = static_cast<std::int64_t>(read_count(fit, "evaluations"));
  saved.fit_converged = fit.at("converged");
  saved.fit_warnings = read_warnings(fit);
  if (header.contains("draws")) {
    const Json& draws = header["draws"];
    saved.draws = {read_matrix(draws, "values", container), read_vector(draws, "weights", container),
                   draws.at("r_hat"), draws.at("effective_samples")};
  }
  if (const Index classes = saved.model.likelihood().classes();
      classes > 0 && !saved.columns.classes.empty() && std::ssize(saved.columns.classes) != classes)
    throw InvalidArgument("the likelihood does not go with the names of the classes");
  if (header.contains("weights")) saved.weights = read_weights(header["weights"], container);
  return saved;
}

}  // namespace

std::string encode_model(const SavedModel& saved) {
  const GP& model = saved.model;
  const std::string kernel = model.kernel().to_string();
  if (kernel.size() > kMaxKernelText)
    throw FileError("the model cannot be saved: its kernel's text is past the limit");
  ArrayWriter arrays;
  Json header = {
      {"written_by", "krig " KRIG_VERSION}, {"kernel", kernel}, {"columns", write_columns(saved.columns)}};
  header["x"] = arrays.add(saved.x);
  header["y"] = arrays.add(saved.y);
  header["likelihood"] = write_likelihood(model.likelihood(), arrays);
  header["mean"]["kind"] = name_of(model.mean().kind());
  write_value(header["mean"], "constant", model.mean().value());
  if (model.mean().kind() == Mean::Kind::function) header["mean"]["name"] = model.mean().name();
  if (saved.mean_check.size() > 0) header["mean"]["check"] = arrays.add(saved.mean_check);
  if (model.inducing_count() > 0) header["inducing_points"] = arrays.add(model.inducing_points());
  Vector order;
  const bool needs_version_3 = write_version_3(saved, header, arrays, order);
  if (saved.weights.alpha.size() > 0 && std::isfinite(saved.weights.log_evidence))
    header["weights"] = write_weights(saved.weights, arrays);
  if (saved.solve.size() > 0) header["solve"] = arrays.add(saved.solve);
  header["precision"] = to_string(saved.summary.requested_precision);
  header["solver"] = to_string(saved.summary.requested_solver);
  header["jitter"] = saved.summary.jitter;
  if (!saved.jitter_factors.empty()) header["jitter_factors"] = saved.jitter_factors;
  header["cg_tolerance"] = saved.iterative.tolerance;
  if (saved.summary.solver == Solver::cg) header["cg"] = write_iterative(saved.iterative);
  header["fit"]["rows"] = saved.summary.fit_rows;
  header["fit"]["evaluations"] = saved.summary.evaluations;
  header["fit"]["converged"] = saved.fit_converged;
  header["fit"]["warnings"] = saved.fit_warnings;
  // A reader of version 1 would ignore these and be wrong, or not know the solver.
  const bool needs_version_2 = !saved.jitter_factors.empty() || saved.columns.noise_is_deviation ||
                               !saved.columns.missing.empty() || !saved.columns.classes.empty() ||
                               saved.summary.requested_solver == Solver::state_space;
  return pack_container(needs_version_3   ? 3
                        : needs_version_2 ? 2
                                          : 1,
                        header.dump(-1, ' ', false, Json::error_handler_t::replace), arrays.arrays());
}

SavedModel decode_model(std::string_view bytes, const std::string& source) {
  const ModelContainer container = unpack_container(bytes, source);
  try {
    return read_saved(Json::parse(container.header), container);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    throw FileError(source +
                    " has a malformed header:" + std::string(reason.substr(reason.find(']') + 1, 200)));
  } catch (const InvalidArgument& error) {
    throw FileError(source + " holds a model that cannot be used: " + error.what());
  }
}

}  // namespace krig::detail
