#pragma once

#include <array>
#include <functional>

#include "types.hpp"

namespace krig::python {

// Adds functions to krig._core. Each reads its arguments, runs without the GIL, and writes its result.
class Functions {
 public:
  explicit Functions(nb::module_& module) : module_(module) {}

  // The arguments' names, which are for errors.
  template <class... Arguments>
  using Names = std::array<const char*, sizeof...(Arguments)>;

  template <class Result, class... Arguments>
  void add(const char* name, Result (*function)(Arguments...), Names<Arguments...> names = {}) {
    define<Arguments...>(name, function, names, std::index_sequence_for<Arguments...>());
  }
  template <class Result, class Self, class... Arguments>
  void add(const char* name, Result (Self::*method)(Arguments...) const, Names<Arguments...> names = {}) {
    std::apply(
        [&](auto... rest) {
          define<Self, Arguments...>(name, method, {"self", rest...},
                                     std::index_sequence_for<Self, Arguments...>());
        },
        names);
  }

 private:
  template <class T>
  using Stored =
      std::conditional_t<std::is_same_v<std::remove_cvref_t<T>, MatrixRef>, Matrix, std::remove_cvref_t<T>>;

  template <class... Arguments, class Function, std::size_t... kPlaces>
  void define(const char* name, Function function, Names<Arguments...> names,
              std::index_sequence<kPlaces...>) {
    define_raw(name, sizeof...(Arguments), [=]([[maybe_unused]] const nb::args& given) -> nb::object {
      [[maybe_unused]] std::tuple<decltype(read<Stored<Arguments>>({}, ""))...> arguments{
          read<Stored<Arguments>>(given[kPlaces], names[kPlaces])...};
      const auto run = [&] {
        const nb::gil_scoped_release no_gil;
        return std::invoke(function, std::get<kPlaces>(arguments)...);
      };
      if constexpr (std::is_void_v<decltype(run())>) {
        run();
        return nb::none();
      } else {
        return write(run());
      }
    });
  }
  void define_raw(const char* name, std::size_t count, std::function<nb::object(const nb::args&)> function);

  nb::module_& module_;
};

void add_models(Functions& functions);
void add_posteriors(Functions& functions);
void add_tables(Functions& functions);
void add_gaussians(Functions& functions);
void add_operators(Functions& functions);
void add_acquisition(Functions& functions);
void add_studies(Functions& functions);
void add_forecasts(Functions& functions);

}  // namespace krig::python
