#pragma once

// How a command's flags are declared and their values read.

#include <CLI/App.hpp>
#include <charconv>
#include <functional>

#include "cli/arguments.hpp"
#include "krig/errors.hpp"

namespace krig::cli {

using Setter = std::function<void(const std::string&)>;
using Words = std::vector<std::string>;

template <class Number>
Number number_in(const std::string& text, Number least) {
  Number number{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data() + text.starts_with('+'), end, number);
  if (result.ec != std::errc() || result.ptr != end) {
    throw InvalidArgument("'" + text + "' is not " +
                          (std::is_integral_v<Number> ? "a whole number in range" : "a number"));
  }
  if (!(number >= least)) throw InvalidArgument("'" + text + "' is out of range");
  return number;
}

// Declares the flags of one command, under headings.
class Command {
 public:
  Command(CLI::App& app, const std::string& name, const std::string& purpose, const std::string& example)
      : app_(app.add_subcommand(name, purpose)) {
    app_->group("Commands")->footer("Example:\n  krig " + name + " " + example);
  }
  void heading(std::string text) { heading_ = std::move(text); }
  void positional(const std::string& name, std::string& value, const std::string& help) {
    app_->add_option(name, value, help)->type_name("");
  }
  void flag(const std::string& name, const std::string& help, const std::function<void()>& set) {
    app_->add_flag_callback(name, set, help)->group(heading_);
  }
  void flag(const std::string& name, bool& value, const std::string& help) {
    flag(name, help, [&value] { value = true; });
  }
  // `set` may throw InvalidArgument.
  CLI::Option* option(const std::string& name, const std::string& type, const std::string& help,
                      const Setter& set) {
    const auto callback = [=](const CLI::results_t& values) {
      try {
        for (const std::string& value : values) set(value);
      } catch (const InvalidArgument& error) {
        throw UsageError(name.substr(0, name.find(",--", 2)) + ": " + error.what());
      }
      return true;
    };
    return app_->add_option(name, callback, help)->type_name(type)->group(heading_);
  }
  CLI::Option* text(const std::string& name, const std::string& type, std::string& value,
                    const std::string& help) {
    return option(name, type, help, [&value](const std::string& given) { value = given; });
  }
  CLI::Option* list(const std::string& name, const std::string& type, Words& values,
                    const std::string& help) {
    return option(name, type, help, [&values](const std::string& given) { values.push_back(given); })
        ->take_all();
  }
  // `choices` is written as a|b|c.
  void choice(const std::string& name, const std::string& choices, const std::string& help,
              const Setter& set) {
    option(name, choices, help, [=](const std::string& given) {
      if (("|" + choices + "|").find("|" + given + "|") == std::string::npos ||
          given.find('|') != std::string::npos) {
        throw InvalidArgument("'" + given + "' is not one of " + choices);
      }
      set(given);
    });
  }
  void choice(const std::string& name, const std::string& choices, std::string& value,
              const std::string& help) {
    choice(name, choices, help + " (default: " + value + ")",
           [&value](const std::string& given) { value = given; });
  }

 private:
  CLI::App* app_;
  std::string heading_ = "Options";
};

}  // namespace krig::cli
