// The C interface: errors and the instruction set.
#include "api.h"

#include <cstdio>
#include <cstring>

#include "processor.h"

namespace {
thread_local char last_error[256];
}

void cluie::record_error(const char* message) { std::snprintf(last_error, sizeof last_error, "%s", message); }

CLUIE_API const char* cluie_last_error() { return last_error; }

// Whether this processor runs the build of that name. Asked of the baseline build, which runs anywhere.
CLUIE_API int cluie_supports(const char* name) {
#if defined(__x86_64__)
  if (!std::strcmp(name, "avx2")) return cluie::this_processor().avx2;
  if (!std::strcmp(name, "avx512")) return cluie::this_processor().avx512;
#endif
  return !std::strcmp(name, "baseline") || !std::strcmp(name, "neon");
}
