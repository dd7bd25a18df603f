// The two ways to do a matrix product's arithmetic: in FP32, or on 16-bit integers, of which a lane holds two.
#pragma once

#include <algorithm>
#include <cmath>

#include "processor.h"
#include "rows.h"

namespace cluie {

struct FloatProducts {
  template <class V>
  using Sum = V;
  template <class V>
  static CLUIE_INLINE V spread(const float* input) { return splat<V>(*input); }
  template <class V>
  static CLUIE_INLINE V accumulate(V sum, V inputs, V weights) {
#if defined(__AVX2__) && !defined(CLUIE_WIDE)
    // A tile fills all 16 registers. Left to itself, GCC spills sums or loads each weight again for every row.
    asm("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(inputs), "x"(weights));
    return sum;
#else
    return sum + inputs * weights;
#endif
  }
  template <class V>
  static CLUIE_INLINE V finish(V sum, const float*, float) { return sum; }
};

// A row is scaled to the first length, and a matrix so that no column passes the second. Their product is under
// 2^31, so by Cauchy and Schwarz no sum overflows, whatever the image.
constexpr float kRowLength = 32700, kColumnLength = 65000;

#ifdef __AVX512BW__

inline bool has_integer_products() { return this_processor().vnni; }

struct IntegerProducts {
  template <class V>
  using Sum = IntsLike<V>;
  template <class V>
  static CLUIE_INLINE V spread(const float* input) { return (V)(load<uint32_t>(input) + BitsLike<V>{}); }
  template <class V>
  static CLUIE_INLINE Sum<V> accumulate(Sum<V> sum, V inputs, V weights) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(inputs), "v"(weights));  // as text, so one build serves all AVX-512
    return sum;
  }
  static CLUIE_INLINE Vec finish(Ints sum, const float* row_unit, float matrix_unit) {
    return __builtin_convertvector(sum, Vec) * (*row_unit * matrix_unit);
  }
  static CLUIE_INLINE Wide finish(WideInts sum, const float* row_unit, float matrix_unit) {
    return __builtin_convertvector(sum, Wide) * (*row_unit * matrix_unit);
  }
};

// Rewrites each row in place: word k holds inputs k and k + depth / 2, and the word after the last is their unit.
__attribute__((noinline)) inline void round_to_integers(float* values, int rows, int depth) {
  constexpr float kRounder = 12582912.f;  // as in exp()
  const int half = depth / 2;
  for (int first = 0; first < rows; first += kLanes, values += kLanes * depth) {
    float scales[kLanes], units[kLanes];
    const Vec unit = RowGroup(values, kLanes, depth).norms() * (1 / kRowLength) + 1e-20f;
    store(units, unit), store(scales, 1.f / unit);
    for (int k = 0; k < half; k += kWideLanes) {
      const __mmask16 inside = half - k < kWideLanes ? (1 << (half - k)) - 1 : -1;
      CLUIE_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        float* at = values + i * depth + k;
        const Wide low = _mm512_maskz_loadu_ps(inside, at) * scales[i] + kRounder;
        const Wide high = _mm512_maskz_loadu_ps(inside, at + half) * scales[i] + kRounder;
        const __m512i both = _mm512_mask_blend_epi16(0xaaaaaaaa, (__m512i)low, (__m512i)((WideBits)high << 16));
        _mm512_mask_storeu_ps(at, inside, (Wide)both);
      }
    }
    for (int i = 0; i < kLanes; ++i) values[i * depth + half] = units[i];
  }
}

#else

inline bool has_integer_products() { return false; }
using IntegerProducts = FloatProducts;
inline void round_to_integers(float*, int, int) {}

#endif

}  // namespace cluie
