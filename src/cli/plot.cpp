#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "cli/bounds.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/model_io.hpp"
#include "cli/output_file.hpp"
#include "cli/ranks.hpp"
#include "io/plot/figure.hpp"
#include "krig/diagnostics.hpp"
#include "table/encoding.hpp"
#include "table/text.hpp"

namespace krig::cli {
namespace {

using detail::Panel;
using detail::PlotAxis;
using detail::Range;
using Numbers = std::vector<double>;

constexpr std::size_t most_slices = 15;

Numbers numbers_of(const Vector& vector) { return {vector.begin(), vector.end()}; }

Range joined(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

// The median, or the most common category.
double typical(Numbers values, const Column& column) {
  if (detail::is_category(column)) {
    std::map<double, int> counts;
    for (const double value : values) ++counts[value];
    return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
  }
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// Chooses the axes, and asks the model for what each panel shows.
class Plotter {
 public:
  Plotter(const TableModel& model, const std::vector<std::string>& bounds)
      : model_(model), classes_(model.classes()), anchor_(1, model.inputs()) {
    const auto ranges = parse_bounds(bounds, model);
    for (Index k = 0; k < model.inputs(); ++k) {
      const Column& column = model.columns().inputs[k];
      const Numbers values = numbers_of(model.posterior().x().col(k));
      const Range all = detail::is_category(column)
                            ? Range{-0.5, static_cast<double>(column.levels.size()) - 0.5}
                            : data_range(model, k).padded(0.04);
      Range range = ranges[k].value_or(all);
      if (!ranges[k] && model.is_latitude(k))
        range = {std::max(range.low, -90.0), std::min(range.high, 90.0)};
      // An exposure only scales the picture, so it is held unless it has bounds.
      if (!ranges[k] && model.posterior().mean().exposure() == k && model.inputs() > 1)
        range.low = range.high = typical(values, column);
      if (model.posterior().mean().exposure() == k && !ranges[k])
        range.low = std::max(range.low, std::ranges::min(values));
      axes_.push_back({column, range});
      anchor_(k) = std::clamp(typical(values, column), range.low, range.high);
      if (range.low < range.high) free_.push_back(k);
    }
    if (free_.empty()) throw UsageError("--bounds holds every input, so there is nothing to draw");
  }

  void add(Index target, detail::Figure& figure) const {
    const std::string band = has_classes() ? "Line: the probability."
                             : model_.has_link()
                                 ? "Line: the mean. Band: its 95% interval."
                                 : "Line: the mean. Band: the 95% interval of a new observation.";
    if (free_.size() == 1) {
      figure.caption = band + (shows_data() ? " Dots: the data." : "");
      figure.panels.push_back(curve(target, free_[0], 1200));
    } else if (free_.size() == 2 && !is_category(free_[0]) && !is_category(free_[1])) {
      figure.caption = std::string(has_classes() ? "" : "The mean is faded where the model knows little. ") +
                       (shows_data() ? "Dots: the data." : "");
      add_maps(target, figure.panels);
    } else {
      figure.caption = band + " Each slice holds the other inputs at their medians.";
      add_slices(target, figure);
      if (!has_classes()) figure.panels.push_back(predicted_against_observed(target));
    }
  }

 private:
  bool is_category(Index k) const { return detail::is_category(axes_[k].column); }
  // Rows at other values of a held input would mislead.
  bool shows_data() const { return std::ssize(free_) == model_.inputs() && free_.size() <= 2; }
  Numbers data_column(Index target, Index k) const {
    Numbers values = numbers_of(model_.posterior().x()(model_.rows_of(target), k));
    for (double& value : values) value = value_in(axes_[k].range, value, model_, k);
    return values;
  }
  bool has_classes() const { return !classes_.empty(); }
  Numbers observed(Index target) const {
    Numbers y = numbers_of(model_.posterior().y()(model_.rows_of(target)));
    for (double& label : y) label = !has_classes() ? label : label == static_cast<double>(target) ? 1 : 0;
    return y;
  }
  std::string name(Index target) const {
    return has_classes() ? "probability of " + classes_[target] : model_.columns().targets[target];
  }

  Panel curve(Index target, Index k, Index count) const {
    const PlotAxis& axis = axes_[k];
    if (is_category(k)) count = std::ssize(axis.column.levels);
    const Range range = is_category(k) ? Range{0, static_cast<double>(count - 1)} : axis.range;
    Matrix x = anchor_.replicate(count, 1);
    x.col(k) = Vector::LinSpaced(count, range.low, range.high);
    const detail::TargetPrediction prediction = model_.predict(x, target);
    // The interval of a probability or a rate says more than that of a label or a count.
    const Interval band = model_.has_link() && !has_classes() ? model_.interval_of_mean(prediction.latent)
                                                              : prediction.interval;
    const detail::Curve line{numbers_of(x.col(k)), numbers_of(prediction.observed.mean),
                             numbers_of(band.lower), numbers_of(band.upper)};
    Panel panel{
        "", axis, {{name(target)}, joined(detail::range_of(line.lower), detail::range_of(line.upper))}, line};
    panel.y.range = joined(panel.y.range, detail::range_of(line.mean));
    if (shows_data() && free_.size() == 1) {
      panel.points_x = data_column(target, k);
      panel.points_y = observed(target);
      for (std::size_t i = 0; i < panel.points_x.size(); ++i) {
        const bool is_shown = panel.points_x[i] >= axis.range.low && panel.points_x[i] <= axis.range.high;
        if (is_shown) panel.y.range = joined(panel.y.range, {panel.points_y[i], panel.points_y[i]});
      }
    }
    panel.y.range = panel.y.range.padded(0.04);
    return panel;
  }

  void add_maps(Index target, std::vector<Panel>& panels) const {
    const Index side = model_.posterior().x().rows() > 4000 ? 60 : 120;
    const auto centre = [&](Index k, Index i) {
      return axes_[k].range.at((static_cast<double>(i) + 0.5) / static_cast<double>(side));
    };
    Matrix x = anchor_.replicate(side * side, 1);
    for (Index i = 0; i < x.rows(); ++i) {
      x(i, free_[0]) = centre(free_[0], i % side);
      x(i, free_[1]) = centre(free_[1], i / side);
    }
    const Vector mean = has_classes() ? model_.predict(x, target).observed.mean : model_.expected(x, target);
    detail::Map map{
        .width = static_cast<std::size_t>(side), .values = numbers_of(mean), .x_stretch = x_stretch()};
    Panel panel{(has_classes() ? "The " : "Mean of ") + name(target), axes_[free_[0]], axes_[free_[1]], map};
    if (shows_data()) {
      panel.points_x = data_column(target, free_[0]);
      panel.points_y = data_column(target, free_[1]);
      panel.point_values = observed(target);
    }
    panels.push_back(panel);
    if (has_classes()) return;
    const Posterior& posterior = model_.posterior();
    const Vector deviation = posterior.predict(model_.points(x, target)).variance.cwiseSqrt();
    // Fading starts where the model's deviation is 0.4 of the data's, and is full where it is as large.
    const Vector known = model_.has_link() ? posterior.predict_mean(model_.points(x, target))
                                           : Vector(posterior.y()(model_.rows_of(target)));
    const double spread = std::sqrt((known.array() - known.mean()).square().mean());
    std::get<detail::Map>(panels.back().content).fade = numbers_of((deviation.array() / spread - 0.4) / 0.6);
    panel.title = "Latent standard deviation of " + name(target);
    map.values = numbers_of(deviation);
    map.shows_spread = true;
    panel.content = map;
    panel.point_values.clear();
    panels.push_back(panel);
  }

  // Coordinates of places get equal scales, unless the map would be a sliver. They are told by the kernel or
  // by their names.
  double x_stretch() const {
    constexpr double most_elongation = 12;
    const PlotAxis& across = axes_[free_[0]];
    const PlotAxis& up = axes_[free_[1]];
    const auto is_named = [](const PlotAxis& axis, std::initializer_list<std::string_view> starts) {
      const std::string key = detail::words_key(axis.column.name) + " ";
      return std::ranges::any_of(starts, [&](std::string_view start) { return key.starts_with(start); });
    };
    const auto shrinking = [](const PlotAxis& latitude) {
      return std::cos(std::numbers::pi / 180 * latitude.range.at(0.5));
    };
    const auto are_degrees = [&](Index longitude, Index latitude) {
      return (model_.is_longitude(longitude) && model_.is_latitude(latitude)) ||
             (is_named(axes_[longitude], {"lon ", "long ", "lng ", "longitude"}) &&
              is_named(axes_[latitude], {"lat ", "latitude"}));
    };
    const auto is_coordinate = [&](const PlotAxis& axis) {
      return is_named(axis, {"x ", "y ", "xloc", "yloc", "east", "north", "utm"});
    };
    const double stretch = are_degrees(free_[0], free_[1])   ? shrinking(up)
                           : are_degrees(free_[1], free_[0]) ? 1 / shrinking(across)
                           : model_.has_geometry() || (is_coordinate(across) && is_coordinate(up)) ? 1
                                                                                                   : 0;
    const double shape = stretch * (across.range.high - across.range.low) / (up.range.high - up.range.low);
    return shape < most_elongation && shape > 1 / most_elongation ? stretch : 0;
  }

  // On one vertical scale, so that the inputs' effects compare.
  void add_slices(Index target, detail::Figure& figure) const {
    std::vector<Index> shown = free_;
    if (shown.size() > most_slices) {
      const Vector relevance = input_relevance(model_.posterior());
      std::ranges::stable_sort(shown, std::greater(), [&](Index k) { return relevance[k]; });
      shown.resize(most_slices);
      figure.caption += fmt::format(" These are the {} most relevant of {}.", most_slices, free_.size());
    }
    std::vector<Panel> slices(shown.size());
    std::ranges::transform(shown, slices.begin(), [&](Index k) { return curve(target, k, 120); });
    Range range = slices.front().y.range;
    for (const Panel& slice : slices) range = joined(range, slice.y.range);
    for (Panel& slice : slices) {
      slice.y.range = range;
      figure.panels.push_back(std::move(slice));
    }
  }

  Panel predicted_against_observed(Index target) const {
    const Posterior& posterior = model_.posterior();
    const std::vector<Index> rows = model_.rows_of(target);
    Panel panel{"Leave-one-out",
                {{"observed " + name(target)}},
                {{"predicted " + name(target)}},
                detail::Diagonal{},
                observed(target)};
    if (const Summary& summary = posterior.summary();
        summary.method == Method::exact &&
        (summary.solver == Solver::cholesky || summary.solver == Solver::state_space)) {
      panel.points_y = numbers_of(posterior.leave_one_out().mean(rows));
    } else {
      const Matrix x = posterior.x()(rows, Eigen::seqN(0, model_.inputs()));
      panel.title = "Fitted, with no row left out";
      panel.points_y = numbers_of(model_.expected(x, target));
    }
    panel.x.range = panel.y.range =
        joined(detail::range_of(panel.points_x), detail::range_of(panel.points_y)).padded(0.04);
    return panel;
  }

  const TableModel& model_;
  std::vector<std::string> classes_;  // Each is drawn as a target of its own
  std::vector<PlotAxis> axes_;
  std::vector<Index> free_;  // The inputs that --bounds does not hold
  Matrix anchor_;            // 1 × inputs: where those that a panel does not vary are held
};

}  // namespace

void run_plot(const Arguments& arguments) {
  OutputFile output(arguments.output, arguments.model);
  require_svg(arguments.output);
  const TableModel model = load_model(arguments);
  const Plotter plotter(model, arguments.bounds);
  detail::Figure figure;
  for (const std::size_t target : model.find_targets(arguments.targets)) {
    figure.title += (figure.title.empty() ? "" : ", ") + model.columns().targets[target];
    if (model.classes().empty()) plotter.add(static_cast<Index>(target), figure);
  }
  for (Index c = 0; c < std::ssize(model.classes()); ++c) plotter.add(c, figure);
  if (!arguments.title.empty()) figure.title = arguments.title;
  print_warnings(model.posterior().summary().warnings);
  output.write([&] { return detail::to_svg(figure); }, [] {});
}

}  // namespace krig::cli
