// Vector arithmetic, written once with compiler extensions and compiled per instruction set.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define CLUIE_INLINE inline __attribute__((always_inline))
#define CLUIE_INLINE_LAMBDA __attribute__((always_inline))
#define CLUIE_UNROLL _Pragma("GCC unroll 32")
#if defined(__clang__)
#define CLUIE_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define CLUIE_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, IntsLike<decltype(a + b)>{__VA_ARGS__})
#endif

namespace cluie {

// Channel counts are multiples of 8, so a Vec has at most 8 lanes. AVX-512 takes two at once, as a Wide.
#if defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
constexpr int kChannelMultiple = 8;
constexpr int kCacheLine = 64;  // bytes

using Vec = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));

// CLUIE_FORCE_WIDE gives AVX-512's tiling on AVX2, so that machines without it can test that tiling.
#if defined(__AVX512F__) || defined(CLUIE_FORCE_WIDE)
#define CLUIE_WIDE
constexpr int kWideLanes = 16;
#else
constexpr int kWideLanes = kLanes;
#endif
using Wide = float __attribute__((vector_size(4 * kWideLanes)));
using WideInts = int32_t __attribute__((vector_size(4 * kWideLanes)));
using WideBits = uint32_t __attribute__((vector_size(4 * kWideLanes)));

template <class V>
using IntsLike = std::conditional_t<sizeof(V) == sizeof(Vec), Ints, WideInts>;
template <class V>
using BitsLike = std::conditional_t<sizeof(V) == sizeof(Vec), Bits, WideBits>;

template <class Count>
constexpr Count ceil_div(Count a, int b) { return (a + b - 1) / b; }

template <class V = Vec>
CLUIE_INLINE V load(const void* from) {
  V v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

template <class V>
CLUIE_INLINE void store(float* to, V v) {
  typedef float Unaligned __attribute__((vector_size(sizeof(V)), aligned(4)));
  *reinterpret_cast<Unaligned*>(to) = v;  // unlike memcpy, known to touch floats only
}

template <class V = Vec>
CLUIE_INLINE V splat(float x) { return x - V{}; }

// Calls body(first, V{}) over `count` floats, a multiple of kLanes, with V as wide as what is left allows.
template <class Body>
CLUIE_INLINE void each_vector(ptrdiff_t count, Body body) {
  ptrdiff_t first = 0;
  for (; first + kWideLanes <= count; first += kWideLanes) body(first, Wide{});
  if constexpr (kWideLanes > kLanes) {
    if (first < count) body(first, Vec{});
  }
}

// Both give `b` when either is NaN on x86; callers put the value that must keep its NaN second.
CLUIE_INLINE Vec min(Vec a, Vec b) {
#if defined(__AVX2__)
  return _mm256_min_ps(a, b);
#elif defined(__SSE2__)
  return _mm_min_ps(a, b);
#elif defined(__aarch64__)
  return vminq_f32(a, b);
#else
  return a < b ? a : b;
#endif
}

CLUIE_INLINE Vec max(Vec a, Vec b) {
#if defined(__AVX2__)
  return _mm256_max_ps(a, b);
#elif defined(__SSE2__)
  return _mm_max_ps(a, b);
#elif defined(__aarch64__)
  return vmaxq_f32(a, b);
#else
  return a > b ? a : b;
#endif
}

CLUIE_INLINE Vec add(Vec a, Vec b) { return a + b; }

// A vector with the same sum over its lanes.
CLUIE_INLINE Vec fold(Vec v) { return v; }

#ifdef CLUIE_WIDE
#ifdef __AVX512F__
CLUIE_INLINE Vec low_half(Wide v) { return _mm512_maskz_extractf32x8_ps(-1, v, 0); }
CLUIE_INLINE Vec high_half(Wide v) { return _mm512_maskz_extractf32x8_ps(-1, v, 1); }
CLUIE_INLINE Wide min(Wide a, Wide b) { return _mm512_maskz_min_ps(-1, a, b); }
CLUIE_INLINE Wide max(Wide a, Wide b) { return _mm512_maskz_max_ps(-1, a, b); }
#else
CLUIE_INLINE Vec low_half(Wide v) { return load(&v); }
CLUIE_INLINE Vec high_half(Wide v) { return load(reinterpret_cast<const char*>(&v) + sizeof(Vec)); }
CLUIE_INLINE Wide min(Wide a, Wide b) { return a < b ? a : b; }
CLUIE_INLINE Wide max(Wide a, Wide b) { return a > b ? a : b; }
#endif
CLUIE_INLINE Vec fold(Wide v) { return low_half(v) + high_half(v); }

// Two floats in turn, in all the lanes.
CLUIE_INLINE Wide spread_together(const float* from) {
  using Pairs = uint64_t __attribute__((vector_size(sizeof(Wide))));
  return (Wide)(load<uint64_t>(from) + Pairs{});
}

// The sums of each even lane with the next: a's, and then b's.
template <class V>
CLUIE_INLINE V add_neighbours(V a, V b) {
  return CLUIE_SHUFFLE(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30) +
         CLUIE_SHUFFLE(a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
}
#else
CLUIE_INLINE Wide spread_together(const float* from) { return splat(*from); }
#endif

// The even lanes of a and then b, or the odd ones; and the first or the second half of their lanes in turn.
#if defined(CLUIE_WIDE)
CLUIE_INLINE Wide evens(Wide a, Wide b) { return CLUIE_SHUFFLE(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30); }
CLUIE_INLINE Wide odds(Wide a, Wide b) { return CLUIE_SHUFFLE(a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31); }
template <int kHalf>
CLUIE_INLINE Wide woven(Wide a, Wide b) {
  return kHalf ? CLUIE_SHUFFLE(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)
               : CLUIE_SHUFFLE(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}
#elif defined(__AVX2__)
CLUIE_INLINE Wide in_order(Wide quarters) { return (Wide)_mm256_permute4x64_pd((__m256d)quarters, 0xd8); }
CLUIE_INLINE Wide evens(Wide a, Wide b) { return in_order(_mm256_shuffle_ps(a, b, 0x88)); }
CLUIE_INLINE Wide odds(Wide a, Wide b) { return in_order(_mm256_shuffle_ps(a, b, 0xdd)); }
template <int kHalf>
CLUIE_INLINE Wide woven(Wide a, Wide b) {
  return kHalf ? _mm256_unpackhi_ps(in_order(a), in_order(b)) : _mm256_unpacklo_ps(in_order(a), in_order(b));
}
#else
CLUIE_INLINE Wide evens(Wide a, Wide b) { return CLUIE_SHUFFLE(a, b, 0, 2, 4, 6); }
CLUIE_INLINE Wide odds(Wide a, Wide b) { return CLUIE_SHUFFLE(a, b, 1, 3, 5, 7); }
template <int kHalf>
CLUIE_INLINE Wide woven(Wide a, Wide b) { return kHalf ? CLUIE_SHUFFLE(a, b, 2, 6, 3, 7) : CLUIE_SHUFFLE(a, b, 0, 4, 1, 5); }
#endif

CLUIE_INLINE Wide magnitude(Wide v) { return (Wide)((WideBits)v & 0x7fffffffu); }

CLUIE_INLINE Vec sqrt(Vec v) {
  CLUIE_UNROLL
  for (int i = 0; i < kLanes; ++i) v[i] = __builtin_sqrtf(v[i]);
  return v;
}

template <class V>
CLUIE_INLINE V minus_abs(V v) { return (V)((BitsLike<V>)v | 0x80000000u); }

// For f from -0.5 to 0.5.
template <class V>
CLUIE_INLINE V two_to_the(V f) { return (((0.00958285f * f + 0.05590643f) * f + 0.24024099f) * f + 0.69312419f) * f + 1.f; }

// e^x for x below 80, to 4e-6 relative and exact at 0. Flat below -60, which keeps denormals away.
template <class V>
CLUIE_INLINE V exp(V x) {
  constexpr float kRounder = 12582912.f;  // 1.5 * 2^23: adding it leaves the nearest integer in the low bits
  const V power = max(splat<V>(-60.f), x) * 1.44269504f;
  const V rounded = power + kRounder;
  const V fraction = two_to_the(power - (rounded - kRounder));
  return (V)((BitsLike<V>)fraction + ((BitsLike<V>)rounded << 23));
}

#ifdef __AVX512DQ__
// The same polynomial, with the instructions that split and scale a power of two.
CLUIE_INLINE Wide exp(Wide x) {
  const Wide power = max(splat<Wide>(-60.f), x) * 1.44269504f, f = _mm512_maskz_reduce_ps(-1, power, 0);
  return _mm512_maskz_scalef_ps(-1, two_to_the(f), power - f);
}
#endif

// 1 / sigmoid(logit)
template <class V>
CLUIE_INLINE V inverse_sigmoid(V logit) { return 1.f + exp(min(splat<V>(60.f), -logit)); }

// Lane i of the result is `op` over all the lanes of rows[i].
template <Vec (*op)(Vec, Vec)>
CLUIE_INLINE Vec reduce_rows(const Vec (&rows)[kLanes]) {
#if defined(__AVX2__)
  const auto pairs = [](Vec a, Vec b) {
    return op(CLUIE_SHUFFLE(a, b, 0, 2, 8, 10, 4, 6, 12, 14), CLUIE_SHUFFLE(a, b, 1, 3, 9, 11, 5, 7, 13, 15));
  };
  const Vec p = pairs(pairs(rows[0], rows[1]), pairs(rows[2], rows[3]));
  const Vec q = pairs(pairs(rows[4], rows[5]), pairs(rows[6], rows[7]));
  return op(CLUIE_SHUFFLE(p, q, 0, 1, 2, 3, 8, 9, 10, 11), CLUIE_SHUFFLE(p, q, 4, 5, 6, 7, 12, 13, 14, 15));
#else
  const auto pairs = [](Vec a, Vec b) {
    return op(CLUIE_SHUFFLE(a, b, 0, 2, 4, 6), CLUIE_SHUFFLE(a, b, 1, 3, 5, 7));
  };
  return pairs(pairs(rows[0], rows[1]), pairs(rows[2], rows[3]));
#endif
}

CLUIE_INLINE float sum_lanes(Vec v) {
  float total = 0;
  for (int i = 0; i < kLanes; ++i) total += v[i];
  return total;
}

// Asks for the cache lines of `count` floats that will be read soon.
CLUIE_INLINE void prefetch(const float* from, int count) {
  for (int i = 0; i < count; i += 16) __builtin_prefetch(from + i);
  __builtin_prefetch(from + count - 1);
}

}  // namespace cluie
