#pragma once

// Conversions between Python objects and the public C++ types. The classes that users see are written in
// Python, in krig/. Each either holds a C++ value in `_native`, or is a record of a struct's fields.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <boost/preprocessor/seq/for_each.hpp>
#include <boost/preprocessor/stringize.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "krig/krig.hpp"

namespace krig::python {

namespace nb = nanobind;

// A specialisation has `read(object, name)`, where the name is for errors, or `write(value)`, or both.
template <class T>
struct Convert;

template <class T>
decltype(auto) read(nb::handle object, const char* name) {
  return Convert<T>::read(object, name);
}
template <class T>
nb::object write(T value) {
  return Convert<T>::write(std::move(value));
}

nb::object python_class(const char* name);
[[noreturn]] void throw_wrong_type(nb::handle object, const char* name, const char* wanted);
// The items of anything iterable but text.
nb::list items_of(nb::handle object, const char* name);

#define KRIG_CONVERTED(Type)                               \
  template <>                                              \
  struct Convert<Type> {                                   \
    static Type read(nb::handle object, const char* name); \
    static nb::object write(Type value);                   \
  }
KRIG_CONVERTED(bool);
KRIG_CONVERTED(double);
KRIG_CONVERTED(std::string);
KRIG_CONVERTED(Matrix);
KRIG_CONVERTED(Vector);
KRIG_CONVERTED(Value);
KRIG_CONVERTED(Device);
KRIG_CONVERTED(Precision);
KRIG_CONVERTED(Solver);

template <>
struct Convert<ProgressCallback> {
  static ProgressCallback read(nb::handle object, const char* name);
};

struct Bytes {
  std::string content;
};
KRIG_CONVERTED(Bytes);

template <std::integral T>
struct Convert<T> {
  static T read(nb::handle object, const char* name) {
    if (PyIndex_Check(object.ptr()) == 0) throw_wrong_type(object, name, "an integer");
    T value = 0;
    if (nb::try_cast(nb::int_(object), value)) return value;
    throw InvalidArgument(std::string(name) + " is out of range: " + nb::repr(object).c_str());
  }
  static nb::object write(T value) { return nb::int_(value); }
};

template <class T>
struct Convert<std::optional<T>> {
  static std::optional<T> read(nb::handle object, const char* name) {
    if (object.is_none()) return std::nullopt;
    return python::read<T>(object, name);
  }
  static nb::object write(std::optional<T> value) { return value ? python::write(*value) : nb::none(); }
};

template <class T>
struct Convert<std::vector<T>> {
  static std::vector<T> read(nb::handle object, const char* name) {
    std::vector<T> values;
    for (const nb::handle item : items_of(object, name)) values.push_back(python::read<T>(item, name));
    return values;
  }
  static nb::object write(std::vector<T> values) {
    nb::list list;
    for (T& value : values) list.append(python::write(std::move(value)));
    return nb::tuple(list);
  }
};

template <class T>
struct Convert<std::map<std::string, T>> {
  static std::map<std::string, T> read(nb::handle object, const char* name) {
    if (!nb::hasattr(object, "items")) throw_wrong_type(object, name, "a mapping");
    std::map<std::string, T> values;
    for (const nb::handle key : object) {
      values.emplace(python::read<std::string>(key, name), python::read<T>(nb::object(object[key]), name));
    }
    return values;
  }
  static nb::object write(std::map<std::string, T> values) {
    nb::dict result;
    for (auto& [key, value] : values) result[python::write(key)] = python::write(std::move(value));
    return result;
  }
};

template <class First, class Second>
struct Convert<std::pair<First, Second>> {
  static nb::object write(std::pair<First, Second> pair) {
    return nb::make_tuple(python::write(std::move(pair.first)), python::write(std::move(pair.second)));
  }
};

// A C++ value inside an object of the Python class of the same name.
template <class T>
struct Held {
  static T& read(nb::handle object, const char* name) {
    T* value = nullptr;
    if (nb::try_cast(nb::getattr(object, "_native", nb::none()), value) && value != nullptr) return *value;
    throw_wrong_type(object, name, (std::string("a krig.") + Convert<T>::kName).c_str());
  }
  static nb::object write(T value) {
    return python_class(Convert<T>::kName).attr("_holding")(nb::cast(std::move(value)));
  }
};
#define KRIG_HELD(Type)                         \
  template <>                                   \
  struct Convert<Type> : Held<Type> {           \
    static constexpr const char* kName = #Type; \
  }

template <class T>
struct Record {
  static T read(nb::handle object, const char* name) {
    T value{};
    Convert<T>::each_field(value, [&]<class Field>(const char* key, Field& field) {
      if (!nb::hasattr(object, key)) {
        throw_wrong_type(object, name, (std::string("a krig.") + Convert<T>::kName).c_str());
      }
      field = python::read<Field>(nb::getattr(object, key), key);
    });
    return value;
  }
  static nb::object write(T value) {
    nb::dict fields;
    Convert<T>::each_field(
        value, [&](const char* key, auto& field) { fields[key] = python::write(std::move(field)); });
    return python_class(Convert<T>::kName)(**fields);
  }
};
#define KRIG_VISIT_FIELD(depth, value, field) visit(BOOST_PP_STRINGIZE(field), (value).field);
#define KRIG_RECORD(Type, ...)                                                               \
  template <>                                                                                \
  struct Convert<Type> : Record<Type> {                                                      \
    static constexpr const char* kName = #Type;                                              \
    static void each_field(Type& record, const auto& visit) {                                \
      BOOST_PP_SEQ_FOR_EACH(KRIG_VISIT_FIELD, record, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__)) \
    }                                                                                        \
  }

// An enumeration, as the names of its members.
template <class T>
struct Named {
  static T read(nb::handle object, const char* name) {
    const std::string text = python::read<std::string>(object, name);
    std::string choices;
    for (const auto& [member, word] : Convert<T>::kMembers) {
      if (text == word) return member;
      choices += std::string(choices.empty() ? "" : ", ") + word;
    }
    throw InvalidArgument(std::string(name) + " is '" + text + "', but must be one of " + choices);
  }
  static nb::object write(T value) {
    for (const auto& [member, word] : Convert<T>::kMembers) {
      if (value == member) return nb::str(word);
    }
    throw Unsupported("this krig package is older than the library that it loaded; reinstall it");
  }
};
#define KRIG_NAME_MEMBER(depth, Type, member) {Type::member, BOOST_PP_STRINGIZE(member)},
#define KRIG_NAMED(Type, ...)                                                                  \
  template <>                                                                                  \
  struct Convert<Type> : Named<Type> {                                                         \
    static constexpr std::pair<Type, const char*> kMembers[] = {                               \
        BOOST_PP_SEQ_FOR_EACH(KRIG_NAME_MEMBER, Type, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))}; \
  }

}  // namespace krig::python
