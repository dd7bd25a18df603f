// Three-byte pixels to and from one vector a channel.
#pragma once

#include "simd.h"

namespace cluie {

#if defined(__AVX512BW__)
using Channel = Wide;
constexpr int kPixelOverrun = 16;  // bytes past the pixels that a load may read and a store may spoil
#else
using Channel = Vec;
constexpr int kPixelOverrun = 4;
#endif
constexpr int kPixels = sizeof(Channel) / sizeof(float);

#if defined(__AVX512BW__)

// Bytes shuffle only within a quarter of the register, so each quarter gets its four pixels first.
CLUIE_INLINE void load_pixels(const uint8_t* from, Wide (&channels)[3]) {
  const WideInts words = load<WideInts>(from);
  const __m512i bytes = (__m512i)CLUIE_SHUFFLE(words, words, 0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11, 0);
  CLUIE_UNROLL
  for (int c = 0; c < 3; ++c) {
    const WideInts pick = WideInts{0, 3, 6, 9, 0, 3, 6, 9, 0, 3, 6, 9, 0, 3, 6, 9} + (c - 256);
    channels[c] = __builtin_convertvector((WideInts)_mm512_shuffle_epi8(bytes, (__m512i)pick), Wide);
  }
}

// Truncates and saturates.
CLUIE_INLINE void store_pixels(uint8_t* to, const Wide (&channels)[3]) {
  const auto whole = [&](int c) { return _mm512_maskz_cvttps_epi32(-1, channels[c]); };
  const __m512i planar = _mm512_packus_epi16(_mm512_packs_epi32(whole(0), whole(1)), _mm512_packs_epi32(whole(2), whole(2)));
  const __m512i weave = _mm512_set4_epi32(0, 0x0b07030a, 0x06020905, 0x01080400);
  const WideInts words = (WideInts)_mm512_shuffle_epi8(planar, weave);
  _mm512_storeu_si512(to, (__m512i)CLUIE_SHUFFLE(words, words, 0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0));
}

#elif defined(__AVX2__)

CLUIE_INLINE void load_pixels(const uint8_t* from, Vec (&channels)[3]) {
  const __m256i bytes = _mm256_set_m128i(load<__m128i>(from + 12), load<__m128i>(from));
  CLUIE_UNROLL
  for (int c = 0; c < 3; ++c) {
    const Ints pick = Ints{0, 3, 6, 9, 0, 3, 6, 9} + (c - 256);  // a negative byte selects zero
    channels[c] = __builtin_convertvector((Ints)_mm256_shuffle_epi8(bytes, (__m256i)pick), Vec);
  }
}

// Truncates and saturates.
CLUIE_INLINE void store_pixels(uint8_t* to, const Vec (&channels)[3]) {
  const __m256i third = _mm256_cvttps_epi32(channels[2]);
  const __m256i planar = _mm256_packus_epi16(
      _mm256_packs_epi32(_mm256_cvttps_epi32(channels[0]), _mm256_cvttps_epi32(channels[1])),
      _mm256_packs_epi32(third, third));
  const __m128i weave = _mm_setr_epi8(0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11, 0, 0, 0, 0);
  const __m256i bytes = _mm256_shuffle_epi8(planar, _mm256_set_m128i(weave, weave));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_castsi256_si128(bytes));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to + 12), _mm256_extracti128_si256(bytes, 1));
}

#else

CLUIE_INLINE void load_pixels(const uint8_t* from, Vec (&channels)[3]) {
  const Ints words = {load<int32_t>(from), load<int32_t>(from + 3), load<int32_t>(from + 6), load<int32_t>(from + 9)};
  CLUIE_UNROLL
  for (int c = 0; c < 3; ++c) channels[c] = __builtin_convertvector((words >> (8 * c)) & 255, Vec);
}

// Truncates and saturates.
CLUIE_INLINE void store_pixels(uint8_t* to, const Vec (&channels)[3]) {
  Ints words{};
  CLUIE_UNROLL
  for (int c = 0; c < 3; ++c) words |= __builtin_convertvector(min(max(channels[c], Vec{}), splat(255)), Ints) << (8 * c);
  CLUIE_UNROLL
  for (int i = 0; i < kLanes; ++i) {
    const int32_t word = words[i];
    std::memcpy(to + 3 * i, &word, sizeof word);
  }
}

#endif

// The same for a Wide, which has more lanes than a Channel only under CLUIE_FORCE_WIDE.
CLUIE_INLINE void load_wide_pixels(const uint8_t* from, Wide (&channels)[3]) {
  CLUIE_UNROLL
  for (int first = 0; first < kWideLanes; first += kPixels) {
    Channel part[3];
    load_pixels(from + 3 * first, part);
    CLUIE_UNROLL
    for (int c = 0; c < 3; ++c) std::memcpy(reinterpret_cast<float*>(&channels[c]) + first, &part[c], sizeof(Channel));
  }
}

CLUIE_INLINE void store_wide_pixels(uint8_t* to, const Wide (&channels)[3]) {
  CLUIE_UNROLL
  for (int first = 0; first < kWideLanes; first += kPixels) {
    const auto part = [&](int c) { return load<Channel>(reinterpret_cast<const float*>(&channels[c]) + first); };
    store_pixels(to + 3 * first, {part(0), part(1), part(2)});
  }
}

// Rounds toward zero, and saturates.
CLUIE_INLINE void store_grey(uint8_t* to, Channel grey) {
  using Whole = int32_t __attribute__((vector_size(sizeof(Channel))));
  using Half = int16_t __attribute__((vector_size(2 * kPixels)));
  using Byte = uint8_t __attribute__((vector_size(kPixels)));
  const Whole levels = __builtin_convertvector(min(max(grey, Channel{}), splat<Channel>(255)), Whole);
  const Byte bytes = __builtin_convertvector(__builtin_convertvector(levels, Half), Byte);
  std::memcpy(to, &bytes, sizeof bytes);
}

}  // namespace cluie
