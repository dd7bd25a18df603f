// What every function of the C interface shares: no exception crosses it.
#pragma once

#include <exception>
#include <new>
#include <stdexcept>

#ifdef _WIN32
#define CLUIE_API extern "C" __declspec(dllexport)
#else
#define CLUIE_API extern "C" __attribute__((visibility("default")))
#endif

namespace cluie {

void record_error(const char* message);

// Runs `body`; 0 means done, and otherwise cluie_last_error() has the reason.
template <class Body>
int guarded(Body body) {
  try {
    body();
    return 0;
  } catch (const std::bad_alloc&) {
    record_error("out of memory");
  } catch (const std::exception& error) {
    record_error(error.what());
  }
  return 1;
}

inline void require(bool condition, const char* expectation) {
  if (!condition) throw std::invalid_argument(expectation);
}

}  // namespace cluie
