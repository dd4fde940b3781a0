// A study as JSON. docs/studies.md has the format.

#include <fmt/core.h>

#include <mutex>
#include <nlohmann/json.hpp>

#include "core/locks.hpp"
#include "core/memory_error.hpp"
#include "io/files.hpp"
#include "krig/study.hpp"
#include "table/text.hpp"

namespace krig {
namespace {

using StudyJson = nlohmann::json;

constexpr std::string_view kStudyFormat = "krig-study";
constexpr int kStudyVersion = 1;
// In the order of Trial::State.
constexpr std::array<std::string_view, 4> kTrialStates{"pending", "complete", "failed", "withdrawn"};

// JSON has null for a number that is not finite.
double number_or_nan(const StudyJson& value) { return value.is_null() ? std::nan("") : value.get<double>(); }

StudyJson write_trial(const Trial& trial) {
  StudyJson object{{"state", kTrialStates.at(static_cast<std::size_t>(trial.state))},
                   {"values", trial.values},
                   {"labels", trial.labels},
                   {"outcomes", trial.outcomes},
                   {"candidate", trial.candidate},
                   {"predicted", StudyJson::object()}};
  for (const auto& [name, own] : trial.predicted)
    object["predicted"][name] = {own.mean, own.lower, own.upper};
  return object;
}

Trial read_trial(const StudyJson& object) {
  const auto* state = std::ranges::find(kTrialStates, object.at("state").get<std::string>());
  if (state == kTrialStates.end()) throw InvalidArgument("a trial has an unknown state");
  Trial trial{.values = object.at("values"),
              .labels = object.at("labels"),
              .state = static_cast<Trial::State>(state - kTrialStates.begin()),
              .candidate = object.at("candidate")};
  for (const auto& entry : object.at("outcomes").items())
    trial.outcomes[entry.key()] = number_or_nan(entry.value());
  for (const auto& entry : object.at("predicted").items())
    trial.predicted[entry.key()] = {number_or_nan(entry.value().at(0)), number_or_nan(entry.value().at(1)),
                                    number_or_nan(entry.value().at(2))};
  return trial;
}

Space read_space(const StudyJson& file) {
  Space space{.where = file.at("where")};
  for (const StudyJson& own : file.at("variables")) {
    space.variables.push_back({own.at("name"), number_or_nan(own.at("lower")), number_or_nan(own.at("upper")),
                               own.at("log"), own.at("step"), own.at("integer"), own.at("values"),
                               own.at("levels"), own.at("other_levels")});
  }
  const std::vector<double> numbers = file.at("candidates");
  const Index count = std::ssize(space.variables);
  if (numbers.empty()) return space;
  if (count == 0 || std::ssize(numbers) % count != 0)
    throw InvalidArgument("the candidates do not go with the variables");
  space.candidates = Matrix::Map(numbers.data(), std::ssize(numbers) / count, count);
  return space;
}

Study read_study(std::string_view text, const std::string& source, const Options& options) {
  const auto unusable = [&](const std::exception& error) {
    return FileError(source + " holds a study that cannot be used: " + detail::printable(error.what()));
  };
  try {
    const StudyJson file = StudyJson::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!file.is_object() || !file.contains("format") || file["format"] != kStudyFormat)
      throw FileError(source + " is not a krig study, or is truncated");
    if (const int version = file.at("version"); version > kStudyVersion)
      throw FileError(fmt::format("{} has format version {}; use a newer krig", source, version));
    Study study(read_space(file),
                {file.at("maximize"), file.at("minimize"), file.at("require"), file.at("seed"),
                 file.at("initial_trials"), file.at("exact"), file.at("digits")},
                options);
    for (const StudyJson& trial : file.at("trials")) study.add(read_trial(trial));
    return study;
  } catch (const StudyJson::exception& error) {
    throw unusable(error);
  } catch (const InvalidArgument& error) {
    throw unusable(error);
  }
}

}  // namespace

std::string Study::to_json() const {
  return detail::guarded([&] {
    const StudyOptions& own = options();
    const Matrix& candidates = space().candidates;
    StudyJson file{{"format", kStudyFormat},
                   {"version", kStudyVersion},
                   {"where", space().where},
                   {"maximize", own.maximize},
                   {"minimize", own.minimize},
                   {"require", own.require},
                   {"seed", own.seed},
                   {"initial_trials", own.initial_trials},
                   {"exact", own.exact},
                   {"digits", own.digits},
                   {"candidates", std::vector(candidates.data(), candidates.data() + candidates.size())},
                   {"trials", StudyJson::array()}};
    for (const Variable& variable : space().variables) {
      file["variables"].push_back({{"name", variable.name},
                                   {"lower", variable.lower},
                                   {"upper", variable.upper},
                                   {"log", variable.log},
                                   {"step", variable.step},
                                   {"integer", variable.integer},
                                   {"values", variable.values},
                                   {"levels", variable.levels},
                                   {"other_levels", variable.other_levels}});
    }
    for (const Trial& trial : trials()) file["trials"].push_back(write_trial(trial));
    try {
      return file.dump(candidates.size() > 0 ? -1 : 1) + '\n';
    } catch (const StudyJson::type_error&) {
      throw FileError("the study cannot be saved: a name or a label is not valid UTF-8");
    }
  });
}

Study Study::from_json(std::string_view text, const Options& options) {
  return detail::guarded([&] { return read_study(text, "the text", options); });
}

void Study::save(const std::filesystem::path& path) const {
  // Threads take turns, so that an older state never replaces a newer.
  static detail::AbandonableMutex saving;
  const std::lock_guard turn(saving);
  detail::write_atomically(path, to_json());
}

Study Study::load(const std::filesystem::path& path, const Options& options) {
  return detail::guarded([&] {
    const std::string source = '\'' + path.string() + '\'';
    const auto check = [&](std::string_view start) {
      if (start.substr(0, 1) == "\x89" || start.substr(0, 64).find('\0') != std::string_view::npos)
        throw FileError(source + " is not a krig study");
    };
    return read_study(detail::read_file(path, check), source, options);
  });
}

}  // namespace krig
