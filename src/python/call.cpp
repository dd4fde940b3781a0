#include "call.hpp"

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <atomic>
#include <utility>

namespace krig::python {
namespace {

int all_calls = 0;
thread_local int own_calls = 0;
thread_local std::exception_ptr interruption;
std::atomic<bool> is_ending = false;
thread_local bool ends_others = false;

// A forked process has only the thread that forked.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { all_calls = own_calls; });

}  // namespace

Call::Call() {
  throw_if_interrupted();
  ++all_calls;
  ++own_calls;
}

Call::~Call() {
  --all_calls;
  --own_calls;
}

bool Call::is_interrupted() { return interruption || (is_ending && !ends_others); }

void Call::interrupt(std::exception_ptr raised) { interruption = std::move(raised); }

void Call::throw_if_interrupted() {
  if (!is_interrupted()) return;
  if (interruption) std::rethrow_exception(std::exchange(interruption, nullptr));
  PyErr_SetNone(PyExc_SystemExit);
  throw nanobind::python_error();
}

int Call::end_others() {
  ends_others = true;
  is_ending = true;
  return all_calls - own_calls;
}

}  // namespace krig::python
