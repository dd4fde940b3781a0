#pragma once

#include <exception>

namespace krig::python {

// A call from Python that is under way. It is made and ended with the GIL held.
class Call {
 public:
  Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  // Whether this thread's call should stop. It needs no GIL.
  static bool is_interrupted();
  // Keeps what a progress callback or a signal handler raised, until the library has unwound.
  static void interrupt(std::exception_ptr raised);
  // Throws that, or SystemExit in a thread that Python is about to abandon.
  static void throw_if_interrupted();

  // Interrupts the calls of other threads, and refuses their later ones. Returns how many are still running.
  // Python would otherwise kill a daemon thread inside C++, which aborts the process.
  static int end_others();
};

}  // namespace krig::python
