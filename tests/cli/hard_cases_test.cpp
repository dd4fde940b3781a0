#include <cctype>
#include <filesystem>
#include <fstream>

#include "cli/command_test.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

const std::filesystem::path hard_cases = "tests/data/hard-cases";

using CaseOnDevice = std::tuple<std::string, std::string>;

std::vector<std::string> hard_case_names() {
  std::vector<std::string> names;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(hard_cases, absent))
    names.push_back(entry.path().stem());
  std::ranges::sort(names);
  return names;
}

std::string cell_text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

bool mentions(std::string text, const Json& words) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return std::any_of(words.begin(), words.end(), [&](const Json& word) {
    return text.find(word.get<std::string>()) != std::string::npos;
  });
}

class HardCaseByCommand : public CommandTest, public testing::WithParamInterface<CaseOnDevice> {
 protected:
  void write_rows(const std::string& name, const Json& x, const Json& y = {}, const Json& noise = {}) const {
    std::string header;
    for (std::size_t j = 0; j < x[0].size(); ++j) header += fmt::format("x{},", j);
    write_table(name, header + (noise.is_array() ? "v,y" : "y"), static_cast<int>(x.size()), [&](int i) {
      std::string row;
      for (const Json& value : x[i]) row += cell_text(value) + ",";
      return row + (noise.is_array() ? cell_text(noise[i]) + "," : "") +
             (y.is_array() ? cell_text(y[i]) : "0");
    });
  }

  static std::string fit_flags(const Json& test) {
    std::string flags = fmt::format(" --kernel '{}' --precision {} --solver {}", cell_text(test["kernel"]),
                                    test.value("precision", "float64"), test.value("solver", "auto"));
    flags += test["noise"].is_array() ? " --noise-column v" : " --noise " + cell_text(test["noise"]);
    return test["fit"] ? flags : flags + " --no-optimize --mean zero";
  }

  static void check_predictions(const Json& expect, const Outcome& predicted) {
    for (const std::string name : {"mean", "variance"}) {
      if (expect.contains(name))
        EXPECT_THAT(predicted.numbers(name), near(expect[name], expect[name + "_tol"])) << name;
    }
    for (const double variance : predicted.numbers("variance")) {
      EXPECT_GE(variance, expect.value("variance_at_least", 0.0));
      EXPECT_LE(variance, expect.value("variance_at_most", 1e308));
    }
    for (const double upper : predicted.numbers("upper")) EXPECT_TRUE(std::isfinite(upper));
    if (!expect.contains("truth")) return;
    const Numbers mean = predicted.numbers("mean");
    double squares = 0;
    for (std::size_t i = 0; i < expect["truth"].size(); ++i)
      squares += std::pow(mean.at(i) - expect["truth"][i].get<double>(), 2);
    EXPECT_LE(std::sqrt(squares / static_cast<double>(mean.size())), expect["rmse_at_most"]);
  }
};

TEST_P(HardCaseByCommand, Holds) {
  const auto& [name, device] = GetParam();
  if (device == "cuda") {
    KRIG_SKIP_WITHOUT_GPU();
  }
  const Json test = Json::parse(std::ifstream(hard_cases / (name + ".json")));
  const Json& expect = test["expect"];
  write_rows("train.csv", test["x"], test["y"], test["noise"]);
  write_rows("test.csv", test["x_test"]);
  Outcome made = attempt("fit train.csv -o m --json --device " + device + fit_flags(test));
  if (expect.contains("error_mentions") || (made.status != 0 && expect.contains("or_error_mentions"))) {
    EXPECT_EQ(made.status, 1);
    EXPECT_TRUE(mentions(made.err, expect.value("error_mentions", expect.value("or_error_mentions", Json()))))
        << made.err;
    return;
  }
  ASSERT_EQ(made.status, 0) << made.err;
  if (test.contains("x_new")) {
    write_rows("new.csv", test["x_new"], test["y_new"], test.value("noise_new", Json()));
    made = krig("update m new.csv -o m --json --device " + device);
  }
  const Json report = made.json();
  EXPECT_THAT(cell_text(report["device"]), testing::StartsWith(device));
  if (expect.contains("log_marginal_likelihood")) {
    EXPECT_NEAR(report["log_marginal_likelihood"], expect["log_marginal_likelihood"],
                expect["log_marginal_likelihood_tol"]);
  }
  if (expect.contains("reports_jitter")) {
    EXPECT_GT(report["jitter"], 0);
    EXPECT_THAT(made.err, HasSubstr("jitter"));
  }
  check_predictions(expect, krig("predict m test.csv --device " + device));
}

INSTANTIATE_TEST_SUITE_P(, HardCaseByCommand,
                         testing::Combine(testing::ValuesIn(hard_case_names()),
                                          testing::Values("cpu", "cuda")),
                         [](const auto& info) {
                           return std::get<0>(info.param) + "_" + std::get<1>(info.param);
                         });

}  // namespace
}  // namespace krig::test
