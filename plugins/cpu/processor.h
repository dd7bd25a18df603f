// What an x86-64 processor can run. __builtin_cpu_supports says no to everything in a library that Zig has linked.
#pragma once

#if defined(__x86_64__)
#include <cpuid.h>

namespace cluie {

struct Processor {
  bool avx2 = false;    // with FMA
  bool avx512 = false;  // F, DQ, BW and VL
  bool vnni = false;
};

static inline Processor this_processor() {
  const auto all = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned a, b, c, d, saved;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !all(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return {};
  asm("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));  // which registers the system keeps for each thread
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return {};
  constexpr unsigned kYmm = 0x06, kZmm = 0xe6;
  const bool avx2 = all(saved, kYmm) && all(b, bit_AVX2);
  const bool avx512 = avx2 && all(saved, kZmm) && all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
  return {avx2, avx512, avx512 && all(c, bit_AVX512VNNI)};
}

}  // namespace cluie
#endif
