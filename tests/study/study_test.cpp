#include <fmt/format.h>

#include <random>
#include <set>
#include <span>
#include <thread>

#include "io/scratch.hpp"
#include "krig/krig.hpp"
#include "support/cases.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

using Outcomes = std::map<std::string, double>;
const Options kOneThread{.device = Device::cpu(), .threads = 1};
const Space kSquare{{{"a", 0, 1}, {"b", 0, 1}}};

double from_centre(const Trial& trial) {
  return std::hypot(trial.values.at("a") - 0.3, trial.values.at("b") - 0.6);
}

template <class F>
void run_campaign(Study& study, int rounds, Index count, F measure) {
  for (int round = 0; round < rounds; ++round) {
    for (const Trial& trial : study.ask(count)) study.tell(trial, measure(trial));
  }
}

Study mixed_study() {
  return {{{{"a", 0, 1},
            {"b", 0, 1},
            {.name = "rate", .lower = 1e-4, .upper = 1, .log = true},
            {.name = "metal", .levels = {"Pd", "Ni"}}},
           {"a + b <= 1"}},
          {.maximize = {"yield"}, .require = {"impurity <= 2"}, .seed = 5},
          kOneThread};
}

Outcomes react(const Trial& trial) {
  const double yield = (trial.labels.at("metal") == "Ni" ? 1 : 0) - std::pow(from_centre(trial), 2) -
                       std::pow(std::log10(trial.values.at("rate")) + 2, 2) / 10;
  return {{"yield", yield}, {"impurity", 4 * trial.values.at("b")}};
}

TEST(Studies, TheManualsLoopFindsAConstrainedOptimum) {
  const krig::Space space{.variables = {{"a", 0, 1},
                                        {"b", 0, 1},
                                        {.name = "rate", .lower = 1e-4, .upper = 1, .log = true},
                                        {.name = "metal", .levels = {"Pd", "Ni"}}},
                          .where = {"a + b <= 1"}};
  krig::Study study(space, {.maximize = {"yield"}, .require = {"impurity <= 2"}});
  for (int round = 0; round < 12; ++round) {
    for (const krig::Trial& trial : study.ask(2)) study.tell(trial, react(trial));
  }
  const krig::Trial best = study.best().value();
  EXPECT_GT(best.outcomes.at("yield"), 0.95);  // The optimum is 0.99
  EXPECT_LE(best.outcomes.at("impurity"), 2);
  for (const Trial& trial : study.trials()) EXPECT_LE(trial.values.at("a") + trial.values.at("b"), 1);
}

TEST(Studies, TheFirstDesignFillsTheSpaceAroundExistingRows) {
  Study study({{{.name = "rate", .lower = 1e-8, .upper = 1, .log = true}}},
              {.minimize = {"y"}, .initial_trials = 8}, kOneThread);
  study.tell({{{"rate", 1e-4}}}, {{"y", 1}});
  std::set<double> decades{-4};
  for (const Trial& trial : study.ask(7)) decades.insert(std::log10(trial.values.at("rate")));
  ASSERT_EQ(decades.size(), 8);
  for (auto at = decades.begin(), next = std::next(at); next != decades.end(); at = next++)
    EXPECT_NEAR(*next - *at, 1.2, 0.8);
}

TEST(Studies, ASteepFunctionIsWarped) {
  Study study(kSquare, {.minimize = {"y"}}, kOneThread);
  run_campaign(study, 20, 1, [](const Trial& trial) {
    return Outcomes{{"y", std::exp(30 * from_centre(trial))}};
  });
  EXPECT_LT(from_centre(study.best().value()), 0.03);
}

TEST(Studies, FailuresTeachWhereNotToGo) {
  Study study(kSquare, {.maximize = {"y"}}, kOneThread);
  const auto measure = [](const Trial& trial) {
    return Outcomes{{"y", trial.values.at("a") > 0.6 ? NAN : -std::pow(from_centre(trial), 2)}};
  };
  run_campaign(study, 22, 1, measure);
  const std::vector<Trial> all = study.trials();
  EXPECT_LE(std::ranges::count(std::span(all).subspan(5), Trial::State::failed, &Trial::state), 4);
  EXPECT_LT(from_centre(study.best().value()), 0.05);
}

TEST(Studies, TheBestUnderNoiseIsNotTheLuckiest) {
  Study study({{{"a", 0, 1}}}, {.maximize = {"y"}}, kOneThread);
  std::mt19937_64 random(1);
  for (int i = 0; i <= 60; ++i) {
    const double a = i / 60.0;
    study.tell({{{"a", a}}}, {{"y", i == 18 ? 1.45
                                            : 1 - 4 * std::pow(a - 0.7, 2) +
                                                  std::uniform_real_distribution(-0.4, 0.4)(random)}});
  }
  const Trial best = study.best().value();
  EXPECT_NEAR(best.values.at("a"), 0.7, 0.15);
  EXPECT_NEAR(best.predicted.at("y").mean, 1, 0.15);
}

// The front is b = 0.5, along which the first two objectives sum to 1.
TEST(Studies, SeveralObjectivesSpreadAlongTheFront) {
  for (const int count : {2, 4}) {
    StudyOptions options{.minimize = {"p", "q", "r", "s"}};
    options.minimize.resize(count);
    Study study(kSquare, options, kOneThread);
    run_campaign(study, 6, 3, [](const Trial& trial) {
      const double a = trial.values.at("a");
      const double off = 4 * std::pow(trial.values.at("b") - 0.5, 2);
      return Outcomes{{"p", a + off}, {"q", 1 - a + off}, {"r", a * a + off}, {"s", std::abs(a - 0.5) + off}};
    });
    const std::vector<Trial> front = study.pareto_front();
    Matrix values(front.size(), 2);
    for (Index i = 0; i < values.rows(); ++i)
      values.row(i) << front[i].outcomes.at("p"), front[i].outcomes.at("q");
    EXPECT_GT(hypervolume(values, Vector::Ones(2), Goal::minimize), count == 2 ? 0.43 : 0.39);  // At most 0.5
    EXPECT_FAILS(Unsupported, "pareto_front", study.best());
  }
}

TEST(Studies, AFiniteSpaceIsUsedUp) {
  const Variable layers{.name = "layers", .lower = 1, .upper = 4, .integer = true};
  const Variable metal{.name = "metal", .levels = {"Pd", "Ni"}};
  const Matrix candidates{{1, 0}, {2, 0}, {3, 1}, {4, 1}, {4, 0}, {2, 1}, {1, 1}, {3, 0}, {1, 0}};
  for (const Space& space : {Space{{layers, metal}}, Space{{layers, metal}, {}, candidates}}) {
    Study study(space, {.maximize = {"y"}}, kOneThread);
    run_campaign(study, 2, 3, [](const Trial& trial) { return Outcomes{{"y", trial.values.at("layers")}}; });
    EXPECT_FALSE(study.is_exhausted());
    const std::vector<Trial> last = study.ask(3);
    ASSERT_EQ(last.size(), 2);
    EXPECT_TRUE(study.is_exhausted());
    EXPECT_FAILS(Exhausted, "used up", study.ask());
    study.withdraw(last.back());
    EXPECT_EQ(study.ask().front().values, last.back().values);
    if (space.candidates.size() == 0) continue;
    EXPECT_EQ(candidates(last.front().candidate, 0), last.front().values.at("layers"));
  }
}

// Of these 4,526 and 4,060 points, too many to list, a rounded sample would reach few.
TEST(Studies, ChoosingThreeOfThirtyReachesEveryInput) {
  for (const std::string rule : {" <= 3", " = 3"}) {
    Space space{.where = {"0"}};
    for (int k = 0; k < 30; ++k) {
      space.variables.push_back({.name = fmt::format("x{}", k), .lower = 0, .upper = 1, .integer = true});
      space.where[0] += fmt::format(" + x{}", k);
    }
    space.where[0] += rule;
    std::set<std::string> used;
    for (const Trial& trial : Study(space, {.maximize = {"y"}}, kOneThread).ask(80)) {
      for (const auto& [name, value] : trial.values) used.insert(value == 1 ? name : "x0");
    }
    EXPECT_EQ(used.size(), 30);
  }
}

TEST(Studies, TheLastPointsOfAnUnlistedGridAreFound) {
  // Each value of a pins b, so the space is finite though b is not on a grid.
  Study study({{{"a", 1, 60, true, 0, true}, {"b", 0, 100}}, {"a + b = 70"}}, {.maximize = {"y"}},
              kOneThread);
  EXPECT_EQ(study.ask(64).size(), 60);
  EXPECT_TRUE(study.is_exhausted());
}

TEST(Studies, ALongListOfCandidatesIsScreened) {
  const Matrix candidates = sobol_normal(2, 10000).transpose() / 2;
  Study study({{{"a"}, {"b"}}, {}, candidates}, {.minimize = {"y"}, .initial_trials = 12}, kOneThread);
  const auto measure = [](const Trial& trial) { return Outcomes{{"y", std::pow(from_centre(trial), 2)}}; };
  run_campaign(study, 1, 12, measure);
  run_campaign(study, 3, 1, measure);
  EXPECT_LT(from_centre(study.best().value()), 0.1);
}

TEST(Studies, RoundedSuggestionsStayFeasible) {
  Study study({{{"a", 0.05, 1}, {"b", 0, 1}, {"c", 0, 0.75}, {"rate", 3e-6, 1, true}}, {"a + b + c = 1"}},
              {.minimize = {"y"}, .digits = 3}, kOneThread);
  run_campaign(study, 3, 4, [](const Trial& trial) { return Outcomes{{"y", from_centre(trial)}}; });
  for (const Trial& trial : study.trials()) {
    EXPECT_NEAR(trial.values.at("a") + trial.values.at("b") + trial.values.at("c"), 1, 1e-12);
    for (const auto& [name, value] : trial.values)
      EXPECT_EQ(std::stod(fmt::format("{:.3g}", value)), value) << name;
  }
}

TEST(Studies, ASavedStudyResumesWithTheSameSuggestions) {
  Study study = mixed_study();
  run_campaign(study, 1, 9, react);
  const std::vector<Trial> open = study.ask(3);
  study.tell(open[0], {{"yield", NAN}});
  study.withdraw(open[1]);
  const Scratch files;
  study.save(files.folder() / "study.json");
  Study resumed = Study::load(files.folder() / "study.json", kOneThread);
  for (Study* own : {&study, &resumed}) {
    own->ask(2);
    own->tell(open[2], react(open[2]));
  }
  EXPECT_EQ(resumed.to_json(), study.to_json());

  std::string text = study.to_json();
  EXPECT_FAILS(FileError, "truncated", Study::from_json(text.substr(0, text.size() / 2)));
  EXPECT_FAILS(FileError, "cannot be used", Study::from_json(R"({"format": "krig-study", "version": 1})"));
  EXPECT_FAILS(FileError, "newer krig",
               Study::from_json(text.replace(text.find("\"version\": 1"), 12, "\"version\": 2")));
  EXPECT_FAILS(FileError, "cannot read", Study::load(files.folder() / "absent.json"));
}

TEST(Studies, AFileOfVersion1Opens) {
  Study study = Study::load("tests/data/models/study-version-1.json");
  ASSERT_EQ(study.trials().size(), 4);
  EXPECT_EQ(study.best().value().outcomes.at("yield"), 71);
  EXPECT_EQ(study.trials()[1].state, Trial::State::failed);
  EXPECT_EQ(study.ask().front().id, 4);
}

TEST(Studies, ConcurrentWorkersGetDistinctTrials) {
  Study study(kSquare, {.minimize = {"y"}}, kOneThread);
  {
    std::vector<std::jthread> workers(3);
    for (std::jthread& worker : workers)
      worker = std::jthread([&] {
        run_campaign(study, 3, 1, [&](const Trial& trial) {
          return study.best(), Outcomes{{"y", from_centre(trial)}};
        });
      });
  }
  std::set<Outcomes> points;
  for (const Trial& trial : study.trials())
    points.insert(trial.state == Trial::State::complete ? trial.values : Outcomes());
  EXPECT_EQ(points.size(), 9);
}

TEST(Studies, OutcomesThatNeverVaryOrAlwaysFailStillGiveSuggestions) {
  for (const double y : {0.0, 3.0, double{NAN}}) {
    Study study(kSquare, {.minimize = {"y"}, .require = {"z > 1"}, .exact = y == 0}, kOneThread);
    run_campaign(study, 4, 2, [&](const Trial&) { return Outcomes{{"y", y}, {"z", 0}}; });
    EXPECT_EQ(study.trials().size(), 8);
    EXPECT_FALSE(study.best());
  }
}

TEST(Studies, FaultsAreNamedAndChangeNothing) {
  Study study = mixed_study();
  Trial trial = study.ask().front();
  const std::string before = study.to_json();
  EXPECT_FAILS(InvalidArgument, "'impurity' is missing", study.tell(trial, {{"yield", 1}}));
  EXPECT_FAILS(InvalidArgument, "'a' is missing", study.tell({}, react(trial)));
  EXPECT_FAILS(InvalidArgument, "must be one of 'Pd', 'Ni'",
               study.tell({trial.values, {{"metal", "pd"}}}, react(trial)));
  EXPECT_FAILS(InvalidArgument, "1e100", study.tell(trial, {{"yield", 1e308}, {"impurity", 0}}));
  EXPECT_FAILS(InvalidArgument, "count", study.ask(0));
  EXPECT_EQ(study.to_json(), before);
  trial.values["a"] = 0.125;
  study.tell(trial, react(trial));
  EXPECT_EQ(study.trials().back().values, trial.values);
  EXPECT_FAILS(InvalidArgument, "told already", study.tell(trial, react(trial)));
  EXPECT_EQ(study.trials().size(), 1);

  EXPECT_FAILS(InvalidArgument, "maximize or minimize", Study(kSquare, {}));
  EXPECT_FAILS(InvalidArgument, "belongs in where",
               Study(kSquare, {.maximize = {"y"}, .require = {"a <= 1"}}));
  EXPECT_FAILS(InvalidArgument, "no range",
               Study(kSquare, {.maximize = {"y"}, .require = {"1 <= z <= 2", "3 < z"}}));
  for (const char* text : {"z", "z = 1", "1 <= 2", "z <= w", "z <= 1,5", "z <= 1 <= 2"})
    EXPECT_FAILS(InvalidArgument, "cannot be read", Study(kSquare, {.maximize = {"y"}, .require = {text}}));
}

TEST(CudaStudies, SuggestAsTheCpuDoes) {
  KRIG_SKIP_WITHOUT_GPU();
  std::vector<double> suggested;
  for (const Device device : {Device::cpu(), Device::cuda()}) {
    Study study({{{"a", 0, 1}}}, {.minimize = {"y", "z"}, .initial_trials = 4}, {.device = device});
    for (const double a : {0.0, 0.1, 0.8, 1.0}) study.tell({{{"a", a}}}, {{"y", a * a}, {"z", 1 - a}});
    suggested.push_back(study.ask().front().values.at("a"));
  }
  EXPECT_NEAR(suggested[0], suggested[1], 1e-3);
}

}  // namespace
}  // namespace krig::test
