// The C interface: errors and the instruction set.
#include "api.h"

#include <cstdio>
#include <cstring>

namespace {
thread_local char last_error[256];
}

void cluie::record_error(const char* message) { std::snprintf(last_error, sizeof last_error, "%s", message); }

CLUIE_API const char* cluie_last_error() { return last_error; }

// Whether this processor runs the build of that name. Asked of the baseline build, which runs anywhere.
CLUIE_API int cluie_supports(const char* name) {
#if defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (!std::strcmp(name, "avx2")) return avx2;
  if (!std::strcmp(name, "avx512")) {
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  }
#endif
  return !std::strcmp(name, "baseline") || !std::strcmp(name, "neon");
}
