#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "io/scratch.hpp"

namespace krig::test {

using Json = nlohmann::json;
using Numbers = std::vector<double>;
using testing::HasSubstr;

struct Outcome {
  int status = 0;
  std::string out{};
  std::string err{};

  Json json() const { return Json::parse(out); }
  // A column of the output, which is CSV without quotes.
  std::vector<std::string> cells(const std::string& name) const {
    std::istringstream lines(out);
    std::vector<std::string> column;
    std::ptrdiff_t place = -1;
    for (std::string line; std::getline(lines, line);) {
      std::istringstream stream(line);
      std::vector<std::string> fields;
      for (std::string field; std::getline(stream, field, ',');) fields.push_back(field);
      if (place >= 0) column.push_back(fields.at(place));
      if (place < 0) place = std::ranges::find(fields, name) - fields.begin();
    }
    return column;
  }
  Numbers numbers(const std::string& name) const {
    Numbers values;
    for (const std::string& cell : cells(name)) values.push_back(std::strtod(cell.c_str(), nullptr));
    return values;
  }
};

// Runs the built command in a folder of its own.
class CommandTest : public testing::Test {
 protected:
  // `line` is for the shell, in which $KRIG is the command.
  Outcome shell(const std::string& line) const {
    const auto command = std::filesystem::canonical("/proc/self/exe").parent_path() / "../../krig";
    const int status = std::system(fmt::format("cd '{}' && KRIG='{}' && ({}) </dev/null >.out 2>.err",
                                               files.folder().string(), command.string(), line)
                                       .c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, files.read(".out"), files.read(".err")};
  }
  Outcome attempt(const std::string& arguments) const { return shell("\"$KRIG\" " + arguments); }
  Outcome krig(const std::string& arguments) const {
    Outcome outcome = attempt(arguments);
    if (outcome.status != 0) throw std::runtime_error("krig " + arguments + " failed: " + outcome.err);
    return outcome;
  }
  void expect_failure(const std::string& arguments, int status, const std::string& cause) const {
    const Outcome outcome = attempt(arguments);
    EXPECT_EQ(outcome.status, status) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(cause)) << arguments;
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
    EXPECT_EQ(outcome.out, "") << arguments;
  }

  // Writes `header`, and then row(i) for i from 0.
  template <class F>
  void write_table(const std::string& name, const std::string& header, int rows, F row) const {
    std::string text = header + "\n";
    for (int i = 0; i < rows; ++i) text += row(i) + "\n";
    files.write(name, text);
  }
  // y = sin(x) with noise of deviation 0.05, for x from 0 to 6.
  void write_sine(const std::string& name, int rows) {
    write_table(name, "x,y", rows, [&](int i) {
      const double x = 6.0 * i / (rows - 1);
      return fmt::format("{},{}", x, std::sin(x) + 0.05 * normal());
    });
  }
  double normal() { return std::normal_distribution<double>()(random); }
  double uniform() { return std::uniform_real_distribution<double>()(random); }

  Scratch files;
  std::mt19937_64 random{7};
};

inline auto near(const Numbers& expected, double tolerance) {
  return testing::Pointwise(testing::DoubleNear(tolerance), expected);
}

}  // namespace krig::test
