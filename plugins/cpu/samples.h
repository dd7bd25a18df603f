// Samples of one or two bytes, to and from vectors.
#pragma once

#include "simd.h"

namespace cluie {

using Bytes = uint8_t __attribute__((vector_size(kWideLanes)));
using Shorts = uint16_t __attribute__((vector_size(2 * kWideLanes)));

// One lane for each `kBytes` bytes.
template <int kBytes>
CLUIE_INLINE WideInts widen(const void* from) {
  if constexpr (kBytes == 4) return load<WideInts>(from);
#if defined(__AVX512F__)
  if constexpr (kBytes == 2) return (WideInts)_mm512_maskz_cvtepu16_epi32(-1, load<__m256i>(from));
  return (WideInts)_mm512_maskz_cvtepu8_epi32(-1, load<__m128i>(from));
#elif defined(__AVX2__) && !defined(CLUIE_WIDE)
  if constexpr (kBytes == 2) return (WideInts)_mm256_cvtepu16_epi32(load<__m128i>(from));
  return (WideInts)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<int64_t>(from)));
#else
  if constexpr (kBytes == 2) return __builtin_convertvector(load<Shorts>(from), WideInts);
  return __builtin_convertvector(__builtin_convertvector(load<Bytes>(from), Shorts), WideInts);
#endif
}

template <int kBytes>
CLUIE_INLINE void narrow(void* to, WideBits lanes) {
  const Shorts shorts = __builtin_convertvector(lanes, Shorts);
  const Bytes bytes = __builtin_convertvector(shorts, Bytes);
  std::memcpy(to, kBytes == 4 ? (const void*)&lanes : kBytes == 2 ? (const void*)&shorts : &bytes, kBytes * kWideLanes);
}

CLUIE_INLINE Wide real(WideInts v) { return __builtin_convertvector(v, Wide); }

// Truncates.
CLUIE_INLINE WideBits saturated(Wide v, Wide peak) {
  return (WideBits)__builtin_convertvector(min(max(v, Wide{}), peak), WideInts);
}

}  // namespace cluie
