// While a core multiplies, memory is idle. This fetches what the next task needs, a cache line every few steps.
#pragma once

#include "simd.h"

namespace cluie {

class Lookahead {
 public:
  // What doesn't fit is left for the processor to find.
  void add(const float* first, int count) {
    const uintptr_t end = uintptr_t(first + count);
    for (uintptr_t line = uintptr_t(first) & -kCacheLine; line < end && count_ < kMaxLines; line += kCacheLine) {
      lines_[count_++] = line;
    }
  }

  // The next `count` lines, or null if there are fewer.
  CLUIE_INLINE const uintptr_t* take(int count) {
    return next_ + count > count_ ? nullptr : lines_ + (next_ += count) - count;
  }

  // One line at every second step. Any faster, and the core runs out of room for misses, and stalls.
  template <int kSteps>
  static CLUIE_INLINE void fetch(const uintptr_t* lines, size_t step) {
    if (!lines) return;
    CLUIE_UNROLL
    for (int i = 0; i < kSteps / 2; ++i) __builtin_prefetch(reinterpret_cast<const void*>(lines[step / 2 + i]), 0, 2);
  }

 private:
  static constexpr int kMaxLines = 2048;

  uintptr_t lines_[kMaxLines];
  int count_ = 0, next_ = 0;
};

}  // namespace cluie
