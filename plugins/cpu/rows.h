// Statistics along the channels of kLanes tokens at once, so that no step works on a single float.
#pragma once

#include <algorithm>

#include "simd.h"

namespace cluie {

// kLanes consecutive rows of a (count, channels) array; past its end the last row stands in.
struct RowGroup {
  const float* rows[kLanes];
  int channels;

  CLUIE_INLINE RowGroup(const float* first, int count, int channels) : channels(channels) {
    CLUIE_UNROLL
    for (int i = 0; i < kLanes; ++i) rows[i] = first + size_t(std::min(i, count - 1)) * channels;
  }

  // Lane i is `op` over term(i, x) for the channels x of row i.
  template <Vec (*op)(Vec, Vec), class Term>
  CLUIE_INLINE Vec reduce(Term term) const {
    Vec partial[kLanes];
    CLUIE_UNROLL
    for (int i = 0; i < kLanes; ++i) partial[i] = term(i, load(rows[i]));
    for (int c = kLanes; c < channels; c += kLanes) {
      CLUIE_UNROLL
      for (int i = 0; i < kLanes; ++i) partial[i] = op(partial[i], term(i, load(rows[i] + c)));
    }
    return reduce_rows<op>(partial);
  }

  // The same for a sum, where `term` takes vectors of either width.
  template <class Term>
  CLUIE_INLINE Vec total(Term term) const {
    if (kWideLanes == kLanes || channels % kWideLanes) return reduce<add>(term);
    Wide wide[kLanes] = {};
    for (int c = 0; c < channels; c += kWideLanes) {
      CLUIE_UNROLL
      for (int i = 0; i < kLanes; ++i) wide[i] += term(i, load<Wide>(rows[i] + c));
    }
    Vec partial[kLanes];
    CLUIE_UNROLL
    for (int i = 0; i < kLanes; ++i) partial[i] = fold(wide[i]);
    return reduce_rows<add>(partial);
  }

  CLUIE_INLINE Vec sums() const { return total([](int, auto x) { return x; }); }
  CLUIE_INLINE Vec minima() const { return reduce<min>([](int, Vec x) { return x; }); }
  CLUIE_INLINE Vec norms() const { return sqrt(total([](int, auto x) { return x * x; })); }
};

}  // namespace cluie
